"""The dense neural network, fitted by TensorFlow."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline

from screenline.training.labelled import Labelled
from screenline.training.methods.learners import coded

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # It reorders sums, and says so on every start.


class Network(ClassifierMixin, BaseEstimator):
    """ReLU layers and one sigmoid, with Xavier's start, an L2 penalty and Adam."""

    def __init__(
        self,
        layers: Sequence[int] = (11, 7),
        epochs: int = 90,
        l2: float = 0.01,
        learning_rate: float = 0.001,
        batch_size: int = 32,
        validation: float = 0,
        seed: int = 0,
    ) -> None:
        self.layers, self.epochs, self.l2, self.learning_rate = layers, epochs, l2, learning_rate
        self.batch_size, self.validation, self.seed = batch_size, validation, seed

    def fit(self, x: np.ndarray, y: np.ndarray) -> "Network":
        import keras
        import tensorflow as tf

        tf.get_logger().setLevel("ERROR")  # Each new network is traced anew, which it takes for a mistake.
        keras.backend.clear_session()
        keras.utils.set_random_seed(self.seed)
        shape = [*((units, "relu") for units in self.layers), (1, "sigmoid")]
        dense = [
            keras.layers.Dense(*layer, kernel_regularizer=keras.regularizers.L2(self.l2)) for layer in shape
        ]
        self.model_ = keras.Sequential([keras.Input(x.shape[1:]), *dense])
        self.classes_ = np.array([0, 1])

        # Keras spends far longer between epochs than in them, so all the epochs go in as one.
        size = len(x) - int(len(x) * self.validation)
        rows = tf.data.Dataset.from_tensor_slices((x[:size].astype("f4"), y[:size].astype("f4")))
        batches = rows.shuffle(size, self.seed).batch(self.batch_size).repeat(self.epochs)
        optimiser = keras.optimizers.Adam(self.learning_rate)
        self.model_.compile(
            optimiser, "binary_crossentropy", steps_per_execution=len(batches), jit_compile=False
        )
        self.model_.fit(batches, shuffle=False, verbose=0)
        return self

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        probability = np.asarray(self.model_(x.astype("f4")), float)
        return np.hstack([1 - probability, probability])

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.predict_proba(x).argmax(axis=1)


def network(data: Labelled, seed: int, **settings: Any) -> Pipeline:
    return coded(data, Network(seed=seed, **settings))
