"""Using a trained model. Nothing here imports training or reading."""
