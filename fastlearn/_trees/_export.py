"""Drawing a tree as indented text."""

from collections.abc import Callable

import numpy as np

from fastlearn._system import printable
from fastlearn._trees._trees import Trees


def draw_tree(
    tree: Trees,
    feature_name: Callable[[int], str],
    class_names: list[str],
    max_depth: int | None,
    spacing: int,
    decimals: int,
    show_weights: bool,
) -> str:
    nodes, heights = tree.nodes, _heights(tree)

    def leaf(node: int) -> str:
        pairs = slice(*tree.pair_starts[node : node + 2])
        weights = np.bincount(nodes.classes[pairs], nodes.values[pairs], len(class_names))
        shown = f"weights: [{', '.join(f'{weight:.{decimals}f}' for weight in weights)}] " if show_weights else ""
        return f"{shown}class: {class_names[weights.argmax()]}"

    lines = []
    pending: list[tuple[int, int | str]] = [(0, 0)]  # a depth, with a line or a node
    while pending:
        depth, item = pending.pop()
        if isinstance(item, str):
            lines.append(f"{('|' + ' ' * spacing) * depth}|{'-' * spacing} {printable(item)}\n")
        elif nodes.features[item] < 0:
            pending.append((depth, leaf(item)))
        elif max_depth is not None and depth > max_depth:
            pending.append((depth, f"truncated branch of depth {heights[item]}"))
        else:
            name, threshold = feature_name(nodes.features[item]), nodes.thresholds[item]
            near, far = item + 1, item + int(nodes.jumps[item])
            low, high = (near, far) if threshold >= 0 else (far, near)
            pending += [(depth + 1, high), (depth, f"{name} >  {threshold:.{decimals}f}")]
            pending += [(depth + 1, low), (depth, f"{name} <= {threshold:.{decimals}f}")]
    return "".join(lines)


def _heights(tree: Trees) -> list[int]:
    """For each node, the number of nodes on its longest path to a leaf."""
    jumps = tree.nodes.jumps.tolist()
    heights = [1] * len(jumps)
    for node in np.flatnonzero(tree.nodes.features >= 0)[::-1].tolist():
        heights[node] += max(heights[node + 1], heights[node + jumps[node]])
    return heights
