"""Lays out scikit-learn's and XGBoost's trees as the `trees` kernel reads them."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from screenline.errors import Refused
from screenline.models.manifest import Head
from screenline.models.model import Arrays


def export_forest(members: list, wanted: np.ndarray) -> tuple[Head, Arrays]:
    trees = []
    for tree in (member.tree_ for member in members):
        # scikit-learn compares a float32 with a float64, which is to compare it with the float32 below.
        nearest = tree.threshold.astype(np.float32)
        nodes = {
            "column": tree.feature,
            "threshold": np.where(nearest > tree.threshold, np.nextafter(nearest, -np.inf), nearest),
            "blank_left": tree.missing_go_to_left.astype(bool),
            "cover": tree.weighted_n_node_samples,
            "value": tree.value[:, 0, wanted].sum(axis=1).clip(0, 1),
        }
        trees.append(_tree(tree.children_left, tree.children_right, nodes))
    return Head(kind="trees", scale="probability"), _joined(trees, 0, len(trees))


def export_boosted(model: Any) -> tuple[Head, Arrays]:
    learner = json.loads(model.get_booster().save_raw("json"))["learner"]
    if learner["objective"]["name"] != "binary:logistic" or learner["gradient_booster"]["name"] != "gbtree":
        raise Refused("only XGBoost's plain trees with a logistic objective can be bundled")
    trees = []
    rounds = getattr(model, "best_iteration", -1) + 1 or None
    for tree in json.loads(model.get_booster()[:rounds].save_raw("json"))["learner"]["gradient_booster"][
        "model"
    ]["trees"]:
        conditions = np.array(tree["split_conditions"], np.float32)
        nodes = {
            "column": np.array(tree["split_indices"]),
            "threshold": np.nextafter(conditions, -np.inf),  # XGBoost goes left only below its threshold.
            "blank_left": np.array(tree["default_left"], bool),
            "cover": np.array(tree["sum_hessian"]),
            "value": conditions.astype(float),
        }
        trees.append(_tree(tree["left_children"], tree["right_children"], nodes))
    prior = float(learner["learner_model_param"]["base_score"].strip("[]"))
    return Head(kind="trees", scale="log-odds"), _joined(trees, np.log(prior / (1 - prior)), 1)


def _tree(left: Sequence[int], right: Sequence[int], nodes: Arrays) -> Arrays:
    """Renumbered level by level. A split that changes no score goes, which changes no SHAP value either."""
    value, is_leaf = nodes["value"].copy(), np.less(left, 0)
    for node in np.flatnonzero(~is_leaf)[::-1]:
        if is_leaf[left[node]] and is_leaf[right[node]] and value[left[node]] == value[right[node]]:
            is_leaf[node], value[node] = True, value[left[node]]
    order, first_child = [0], []
    for node in order:
        first_child.append(-1 if is_leaf[node] else len(order))
        order += [] if is_leaf[node] else [left[node], right[node]]
    kept = {name: array[order] for name, array in (nodes | {"value": value * is_leaf}).items()}
    return kept | {"left": np.array(first_child)}


def _joined(trees: list[Arrays], intercept: float, divisor: float) -> Arrays:
    sizes = [len(tree["left"]) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    arrays = {name: np.concatenate([tree[name] for tree in trees]) for name in trees[0]}
    arrays["left"] += np.repeat(roots, sizes) * (arrays["left"] >= 0)
    return arrays | {
        "roots": roots,
        "intercept": np.array(intercept, float),
        "divisor": np.array(divisor, float),
    }
