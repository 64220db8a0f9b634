"""The shape of a graph whose edges are pairs of images: its short loops, spanning forests and bridges."""

from collections import defaultdict
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csgraph

from regkit.base.arrays import Array


def components(count: int, ends: Array) -> Array:
    """(count,): the group that the edges (n, 2) join each node to. The largest is 0, the next 1."""
    graph = coo_array((np.ones(len(ends)), tuple(ends.T)), shape=(count, count))
    labels = csgraph.connected_components(graph, directed=False)[1]
    return np.asarray(np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels])


def short_loops(ends: Array) -> Array:
    """(loops, 4): the loops of up to four edges, as steps in order. A loop may be listed more than once.

    Of n edges, step `e` goes from the first end of edge `e` to its second, step `n + e` goes back, and step
    `2 * n` stays. The first step never stays.
    """
    n = len(ends)
    leaving: dict[int, list[tuple[int, int]]] = defaultdict(list)
    paths: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
    back = [*range(n, 2 * n), *range(n), 2 * n]
    for edge, (a, b) in enumerate(ends.tolist()):
        leaving[a].append((b, edge))
        leaving[b].append((a, back[edge]))
        paths[min(a, b), max(a, b)].append((edge if a < b else back[edge], 2 * n))
    for steps in leaving.values():
        for (a, to_a), (b, to_b) in combinations(sorted(steps), 2):
            if a != b:
                paths[a, b].append((back[to_a], to_b))
    loops = [
        (*there, back[other[1]], back[other[0]])
        for ways in paths.values()
        for there, other in combinations(ways, 2)
        if there[0] != other[0] and (there[1] != other[1] or there[1] == 2 * n)
    ]
    return np.array(loops, np.intp).reshape(-1, 4)


class Branch(NamedTuple):
    """An edge of a forest, by its index, with the end that is nearer the root and the other."""

    edge: int
    parent: int
    child: int


def forest(count: int, ends: Array, order: Array) -> list[Branch]:
    """Span the nodes with the edges that come earliest in `order`. Each tree's root is its first node.

    A parent is listed before its children.
    """
    leaders = list(range(count))
    beside: list[list[tuple[int, int]]] = [[] for _ in range(count)]

    def leader(node: int) -> int:
        while leaders[node] != node:
            leaders[node] = leaders[leaders[node]]
            node = leaders[node]
        return node

    for edge, (a, b) in zip(order.tolist(), ends[order].tolist(), strict=True):
        low, high = sorted((leader(a), leader(b)))
        if low != high:
            leaders[high] = low
            beside[a].append((edge, b))
            beside[b].append((edge, a))
    branches = [
        Branch(e, root, to) for root in range(count) if leaders[root] == root for e, to in beside[root]
    ]
    for edge, _, node in branches:  # it grows as it is read
        branches.extend(Branch(onward, node, to) for onward, to in beside[node] if onward != edge)
    return branches


def crossed(count: int, branches: list[Branch], ends: Array) -> Array:
    """For each branch, whether one of the edges `ends` joins what hangs from it to the rest."""
    # Each edge leaves a random mark at both ends. Those that lie wholly under a branch cancel.
    marks = np.zeros(count, np.int64)
    np.bitwise_xor.at(marks, ends, np.random.default_rng(0).integers(1, 2**62, (len(ends), 1)))
    for _, parent, child in reversed(branches):
        marks[parent] ^= marks[child]
    return np.asarray(marks[[child for _, _, child in branches]] != 0)
