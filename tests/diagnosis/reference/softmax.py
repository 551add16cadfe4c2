"""The reference objective of softmax regression. It shares no code with gdtui."""

from functools import cached_property

import numpy as np
from scipy.optimize import linprog
from scipy.special import log_softmax, softmax

from tests.diagnosis.reference.objectives import RELATIVE_ROUNDING_ERROR, FitObjective, sample_batch_masks


class SoftmaxObjective(FitObjective):
    """Parameters are each class's weights and b in turn. y holds the class indices."""

    def __init__(self, command):
        super().__init__(command)
        self.class_count = int(self.y.max()) + 1
        self.indicators = np.eye(self.class_count)[self.y.astype(int)]
        self.penalties = np.tile(self.penalties, self.class_count)
        self.is_trainable = np.tile(self.is_trainable, self.class_count)

    def _split_classes(self, points):
        return points.reshape(*points.shape[:-1], self.class_count, -1)

    def _compute_logits(self, points, design):
        """Return the logits, whose last axes are the classes and the rows."""
        return (points.reshape(-1, design.shape[1]) @ design.T).reshape(*points.shape[:-1], self.class_count, -1)

    def _compute_cross_entropies(self, points, design, y):
        log_probabilities = log_softmax(self._compute_logits(points, design), axis=-2)
        return -log_probabilities[..., y.astype(int), np.arange(len(y))].mean(axis=-1)

    def convert_to_original_scale(self, points):
        return super().convert_to_original_scale(self._split_classes(points)).reshape(points.shape)

    def compute_losses(self, points):
        penalty = (points * self.penalties * points).sum(axis=-1) / 2
        mean_losses = self._compute_cross_entropies(points, self.design, self.y)
        return self._get_multiplier(len(self.y)) * (mean_losses + penalty)

    def compute_holdout_losses(self, points):
        mean_losses = self._compute_cross_entropies(points, self.holdout_design, self.holdout_y)
        return self._get_multiplier(len(self.holdout_y)) * mean_losses

    def compute_accuracy(self, point):
        return np.mean(self._compute_logits(point, self.design).argmax(axis=0) == self.y)

    def compute_gradients(self, points):
        """Return the gradient of step n's batch at `points[n]`, and a bound on its rounding error."""
        masks = np.ones((1, len(self.y)))
        if self.command.batch_size:
            masks = sample_batch_masks(len(self.y), self.command.batch_size, self.command.seed, len(points))
        batch_sizes = masks.sum(axis=1, keepdims=True)
        residuals = softmax(self._compute_logits(points, self.design), axis=-2) - self.indicators.T
        gradients = ((residuals * (masks / batch_sizes)[:, None]) @ self.design).reshape(points.shape)
        magnitudes = 1 + self._compute_logits(np.abs(points), np.abs(self.design)).max(axis=(1, 2))[:, None]
        max_inputs = np.tile(np.abs(self.design).max(axis=0), self.class_count)
        errors = RELATIVE_ROUNDING_ERROR * (magnitudes * max_inputs + self.penalties * np.abs(points))
        multipliers = self._get_multiplier(batch_sizes)
        return multipliers * (gradients + self.penalties * points) * self.is_trainable, multipliers * errors

    @cached_property
    def is_separable(self):
        """True if some direction increases a row's margin over another class, and decreases none."""
        if self.command.l2:
            return False
        basis = np.linalg.qr(self.design[:, self.is_trainable[: self.design.shape[1]]]).Q
        contrasts = self.indicators[:, None] - np.eye(self.class_count)
        margins = np.einsum("nlk,nj->nlkj", contrasts, basis).reshape(self.indicators.size, -1)
        return -linprog(-margins.sum(axis=0), -margins, np.zeros(len(margins)), bounds=(-1, 1)).fun > 1e-6

    @cached_property
    def optimum(self):
        """The minimizer whose parameters sum to 0 over the classes, by damped Newton steps."""
        if self.is_separable:
            return None
        point = np.zeros(len(self.penalties))
        for _ in range(60):
            residuals = softmax(self._compute_logits(point, self.design), axis=0) - self.indicators.T
            gradient = (residuals @ self.design).ravel() / len(self.y) + self.penalties * point
            root = self._compute_hessian_root(point)
            norms = np.linalg.norm(root, axis=0)
            inverse_root = np.linalg.pinv(root / norms, 1e-11) / norms[:, None]
            step = np.zeros_like(point)
            step[self.is_trainable] = inverse_root @ (inverse_root.T @ gradient[self.is_trainable])
            step = (self._split_classes(step) - self._split_classes(step).mean(axis=0)).ravel()
            while self.compute_losses(point - step) > (1 + 1e-9) * self.compute_losses(point):
                step /= 2
            point = point - step
        return point

    def _compute_hessian_root(self, point):
        """Use diag(p) − ppᵀ = Σ pₗ (eₗ − p)(eₗ − p)ᵀ for each row."""
        probabilities = softmax(self._compute_logits(point, self.design), axis=0).T
        factors = np.sqrt(probabilities / len(self.y))[..., None] * (np.eye(self.class_count) - probabilities[:, None])
        data_root = np.einsum("nlk,nj->nlkj", factors, self.design).reshape(-1, len(point))
        return np.vstack((data_root, np.diag(np.sqrt(self.penalties))))[:, self.is_trainable]
