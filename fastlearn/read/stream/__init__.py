"""From what the user names to blocks of UTF-8 lines, and the kernels that search and split such blocks."""
