"""Reference objectives, vectorized over iterates (one in each row). They share no code with gdtui."""

import warnings
from functools import cache, cached_property

import numpy as np
import sympy
from scipy.optimize import linprog
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import PolynomialFeatures

RELATIVE_ROUNDING_ERROR = 1e-13  # the relative error allowed in each term of a gradient
TOLERANCE = 1e-6
MAX_NEAR_ERROR = 1_001  # the highest normalized error that is nearly converged
ROWS_PER_SHUFFLE = 1 << 16

# Typical student formulas, in a syntax that sympy's own parser accepts too.
FORMULAS_TEXT = """
w**2 ; (w-3)**2 + 1 ; 2*w**2 - 4*w + 5 ; 0.01*w**2 ; 500*(w-2)**2 ; w**4 ; (w-3)**4 ; w**6 ; w**4 - 3*w**2 + w
w**4 - 3*w**3 + 2 ; w**3 ; w**3 - 3*w ; w**3 - 6*w**2 + 9*w ; -w**2 ; 3*w + 1 ; abs(w) ; abs(w - 2) + 1 ; w**2 + abs(w)
sqrt(w**2 + 1) ; sqrt(w) ; log(w) ; w*log(w) ; w - log(w) ; w + 1/w ; 1/w ; 1/(1 + w**2) ; exp(w) ; exp(-w)
exp(w) - 2*w
exp(w**2) ; 1 - exp(-w**2) ; w*exp(-w) ; w*exp(w) ; log(1 + exp(-w)) ; log(1 + w**2) ; log(cosh(w)) ; cosh(w) ; sin(w)
cos(w) ; w*sin(w) ; w**2 + 10*sin(w) ; sin(w)**2 + 0.1*w**2 ; tanh(w) ; tanh(w)**2 ; atan(w) ; max(0, 1 - w)
max(w, -2*w) ; (1/(1 + exp(-w)) - 0.8)**2 ; w**2 + b**2 ; w**2 + 10*b**2 ; w**2 + w*b + b**2 - 3*w ; (2*w + b - 5)**2
(w + 2*b - 7)**2 + (2*w + b - 5)**2 ; w**2 - b**2 ; w*b ; (w*b - 1)**2 ; w**4 + b**4 ; w**4 + b**2 ; abs(w) + abs(b)
abs(w) + b**2 ; sqrt(w**2 + b**2) ; (1 - w)**2 + 100*(b - w**2)**2 ; (w**2 + b - 11)**2 + (w + b**2 - 7)**2
sin(w)*cos(b) ; sin(w) + b**2 ; -exp(-w**2 - b**2) ; w**2 + b**2 - cos(3*w) - cos(3*b) ; w**3 + b**3 - 3*w*b
(1.5 - w + w*b)**2 + (2.25 - w + w*b**2)**2 + (2.625 - w + w*b**3)**2
"""
FORMULAS = [formula.strip() for formula in FORMULAS_TEXT.strip().replace("\n", ";").split(";")]


def sample_batch_masks(row_count, batch_size, seed, step_count):
    """Return a mask of each step's rows. Only the use of the random generator mirrors gdtui."""
    epochs = np.tile(np.arange(row_count), (ROWS_PER_SHUFFLE // row_count, 1))
    batches_per_epoch = -(-row_count // batch_size)
    shuffle_count = step_count // (len(epochs) * batches_per_epoch) + 1
    orders = np.vstack(
        [np.random.default_rng([seed, index]).permuted(epochs, axis=1) for index in range(shuffle_count)]
    )
    epoch_indices, batch_indices = np.divmod(np.arange(step_count), batches_per_epoch)
    return (orders.argsort(axis=1) // batch_size)[epoch_indices] == batch_indices[:, None]


class FitObjective:
    """Parameters are the weights and then b, on the optimizer's scale."""

    def __init__(self, command):
        table = np.loadtxt(command.file, delimiter=",", skiprows=1)
        features = PolynomialFeatures(command.degree, include_bias=False).fit_transform(table[:, :-1])
        permutation = np.random.default_rng([command.seed, len(table)]).permutation(len(table))
        is_held_out = permutation < round(command.holdout * len(table))
        training_features = features[~is_held_out]

        self.shift, self.scale = np.zeros(features.shape[1]), np.ones(features.shape[1])
        if command.is_scaled:
            self.shift = self.shift if command.hold_b else training_features.mean(axis=0)
            penalty_curvature = command.l2 / len(training_features) if command.precondition else 0
            self.scale = np.sqrt(np.mean((training_features - self.shift) ** 2, axis=0) + penalty_curvature)
        design = np.column_stack(((features - self.shift) / self.scale, np.ones(len(table))))
        self.design, self.y = design[~is_held_out], table[~is_held_out, -1]
        self.holdout_design, self.holdout_y = design[is_held_out], table[is_held_out, -1]

        self.command, self.is_logistic = command, command.loss == "log"
        self.factor = 2 if command.loss in (None, "mse") else 1
        self.penalty_scale = self.scale if command.precondition else np.ones_like(self.scale)
        self.penalties = np.append(command.l2 / len(self.y) / self.penalty_scale**2, 0)
        self.is_trainable = np.append(np.ones(len(self.scale), bool), not command.hold_b)

    def convert_to_original_scale(self, points):
        weights = points[..., :-1] / self.scale
        return np.concatenate((weights, (points[..., -1] - weights @ self.shift)[..., None]), axis=-1)

    def _get_multiplier(self, row_count):
        return self.factor * (row_count if self.command.sum else 1)

    def _compute_mean_losses(self, z, y):
        return np.mean(np.logaddexp(0, (1 - 2 * y) * z) if self.is_logistic else (z - y) ** 2 / 2, axis=-1)

    def compute_losses(self, points):
        penalty = (points * self.penalties * points).sum(axis=-1) / 2
        return self._get_multiplier(len(self.y)) * (self._compute_mean_losses(points @ self.design.T, self.y) + penalty)

    def compute_holdout_losses(self, points):
        mean_losses = self._compute_mean_losses(points @ self.holdout_design.T, self.holdout_y)
        return self._get_multiplier(len(self.holdout_y)) * mean_losses

    def compute_accuracy(self, point):
        return np.mean((self.design @ point > 0) == self.y)

    def compute_gradients(self, points):
        """Return the gradient of step n's batch at `points[n]`, and a bound on its rounding error."""
        masks = np.ones((1, len(self.y)))
        if self.command.batch_size:
            masks = sample_batch_masks(len(self.y), self.command.batch_size, self.command.seed, len(points))
        batch_sizes = masks.sum(axis=1, keepdims=True)
        z, multipliers = points @ self.design.T, self._get_multiplier(batch_sizes)
        residuals = (expit(z) if self.is_logistic else z) - self.y
        gradients = (residuals * masks / batch_sizes) @ self.design + self.penalties * points
        magnitudes = (np.abs(points) @ np.abs(self.design.T) + np.abs(self.y)).max(axis=1, keepdims=True)
        errors = RELATIVE_ROUNDING_ERROR * (
            magnitudes * np.abs(self.design).max(axis=0) + self.penalties * np.abs(points)
        )
        return multipliers * gradients * self.is_trainable, multipliers * errors

    @cached_property
    def is_separable(self):
        """True if some direction increases a margin and decreases none."""
        if not self.is_logistic or self.command.l2:
            return False
        margins = np.linalg.qr(self.design[:, self.is_trainable]).Q * (2 * self.y - 1)[:, None]
        return -linprog(-margins.sum(axis=0), -margins, np.zeros(len(self.y)), bounds=(-1, 1)).fun > 1e-6

    @cached_property
    def optimum(self):
        """scikit-learn's fit, with b = 0 under --hold-b. None for separable classes."""
        if self.is_separable:
            return None
        command, features = self.command, self.design[:, :-1]
        means = 0 * self.shift if command.hold_b else features.mean(axis=0)  # b has no penalty, so centring is exact
        multipliers = self.penalty_scale if command.l2 else 1 / features.std(axis=0)
        model = Ridge(alpha=command.l2, solver="svd")
        if self.is_logistic:
            model = LogisticRegression(alpha=command.l2 or 1e-30, solver="newton-cholesky", tol=1e-14, max_iter=300)
        with warnings.catch_warnings(action="ignore"):  # `tol` is at the limit of float64
            model.set_params(fit_intercept=not command.hold_b).fit((features - means) * multipliers, self.y)
        weights = model.coef_.ravel() * multipliers
        point = np.append(weights, np.sum(model.intercept_) - weights @ means)
        return self._refine_logistic_optimum(point) if self.is_logistic else point

    def _refine_logistic_optimum(self, point):
        """Apply Newton steps to `point`, since scikit-learn stops early on an ill-conditioned Hessian."""
        for _ in range(30):
            gradient = (expit(self.design @ point) - self.y) @ self.design / len(self.y) + self.penalties * point
            r_factor = np.linalg.qr(self._compute_hessian_root(point)).R
            step = np.zeros_like(point)
            step[self.is_trainable] = np.linalg.solve(
                r_factor, np.linalg.solve(r_factor.T, gradient[self.is_trainable])
            )
            while self.compute_losses(point - step) > (1 + 1e-9) * self.compute_losses(point):
                step /= 2
            point = point - step
        return point

    def _compute_hessian_root(self, point):
        """Return A such that AᵀA is the Hessian of the mean half-loss at `point`, over the trainable parameters."""
        z = self.design @ point
        row_weights = expit(z) * expit(-z) if self.is_logistic else np.ones_like(z)
        root = np.vstack((self.design * np.sqrt(row_weights / len(z))[:, None], np.diag(np.sqrt(self.penalties))))
        return root[:, self.is_trainable]

    @cached_property
    def min_loss(self):
        return self.compute_losses(self.optimum)

    def compute_max_eigenvalue(self):
        return self._get_multiplier(len(self.y)) * np.linalg.norm(self._compute_hessian_root(self.optimum), 2) ** 2

    def compute_normalized_errors(self, points):
        """Return the distance of `points` to the optimum in tolerances, as docs/maths.md defines them."""
        offsets = (points - self.optimum)[..., self.is_trainable]
        distances = np.linalg.norm(offsets @ self._compute_hessian_root(self.optimum).T, axis=-1)
        return distances / (TOLERANCE * (0.5 if self.is_logistic else self.y.std()))

    def is_at_minimum(self, points, start):
        if self.is_separable:
            return False
        errors, losses = self.compute_normalized_errors(points), self.compute_losses(points)
        if not self.command.batch_size:
            return errors.max() <= MAX_NEAR_ERROR
        return (
            min(np.mean(losses), np.median(losses)) <= 1.015 * self.min_loss
            or np.median(errors) <= 1.5 * MAX_NEAR_ERROR
        )


class FormulaObjective:
    def __init__(self, text):
        symbols = sympy.symbols("w b", real=True)
        namespace = dict(zip("wb", symbols, strict=True)) | {"max": lambda u, v: (u + v + abs(u - v)) / 2}
        expression = sympy.sympify(text, namespace)
        symbols = [symbol for symbol in symbols if expression.has(symbol)]
        self.parameter_count = len(symbols)
        self._loss = sympy.lambdify([symbols], expression)
        self._partials = sympy.lambdify([symbols], [expression.diff(symbol) for symbol in symbols])

    def convert_to_original_scale(self, points):
        return points

    def compute_losses(self, points):
        return self._loss(points.T)

    def _evaluate_partials(self, points):
        return np.column_stack([np.full(len(points), partial, float) for partial in self._partials(points.T)])

    def compute_gradients(self, points):
        """Return the gradient at each point, and its change over a rounding error of the point."""
        gradients = self._evaluate_partials(points)
        gradients = np.where(points.any(axis=1, keepdims=True), gradients, np.nan_to_num(gradients))  # 0/0 in a norm
        changes = [
            self._evaluate_partials(points * (1 + sign * RELATIVE_ROUNDING_ERROR)) - gradients for sign in (-1, 1)
        ]
        return gradients, np.nan_to_num(np.abs(changes)).max(axis=0) + RELATIVE_ROUNDING_ERROR * (1 + np.abs(gradients))

    def is_at_minimum(self, points, start):
        """Return True if no loss near `points` is lower by over 1% of the loss's variation at a larger radius."""
        losses = self.compute_losses(points)
        offsets = np.random.default_rng(0).uniform(-1, 1, (4000, self.parameter_count))
        distance = max(1, np.abs(points[0] - start).max())
        near_losses, far_losses = (self.compute_losses(points[0] + radius * distance * offsets) for radius in (0.02, 1))
        return losses.max() - np.fmin.reduce(near_losses) <= 0.01 * np.fmax.reduce(far_losses - losses[0])


compile_formula = cache(FormulaObjective)
