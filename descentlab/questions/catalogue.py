"""What each question asks, and its defaults. Formulas are in matplotlib's subset of TeX."""

from typing import NamedTuple


class Section(NamedTuple):
    number: str
    title: str
    module: str  # in descentlab/questions
    data: str
    lammy: float
    passes: int
    problem: str
    formula: str


class Question(NamedTuple):
    section: Section
    function: str  # in the section's module
    title: str
    asks: str
    formulas: tuple[str, ...]


LOGISTIC = r"F(w) = \sum_i\, \log(1 + e^{-y_i w^T x_i}) + \frac{\lambda}{2} \|w\|^2"
WITH_ONES = "L2 logistic regression with a penalised column of ones"
COORDINATE = Section(
    "2.1", "Coordinate optimisation", "coordinate", "spambase", 1, 100, WITH_ONES, LOGISTIC
)
PROXIMAL = Section(
    *("2.2", "Proximal gradient", "proximal", "planted", 10, 500, "Softmax with no bias"),
    formula=r"f(W) = \sum_i \left(\log\, \sum_c\, e^{w_c^T x_i} - w_{y_i}^T x_i\right)",
)
STOCHASTIC = Section(
    *("2.3", "Stochastic gradient", "stochastic", "letter", 1, 20),
    problem="L2 logistic regression with no bias",
    formula=r"f_i(w) = \log(1 + e^{-y_i w^T x_i}) + \frac{\lambda}{2n} \|w\|^2",
)
STEEPEST = COORDINATE._replace(number="3", title="Steepest descent", module="steepest")

QUESTIONS = {
    "2.1.1": Question(
        COORDINATE,
        "cached_updates",
        "Coordinate descent in O(n) per update",
        "Update one random coordinate at a time with the step 1/L_c. Keep Xw up to date, so that"
        " an update reads one column of X. Compare with gradient descent.",
        (
            r"w_j \leftarrow w_j - \frac{1}{L_c} \nabla_j F(w)",
            r"L_c = \max_j L_j, \quad L_j = \frac{1}{4} \|X_{:j}\|^2 + \lambda",
        ),
    ),
    "2.1.2": Question(
        COORDINATE,
        "lipschitz_sampling",
        "Lipschitz sampling",
        "Use sampleDiscrete to draw coordinate j in proportion to L_j, and give it the step 1/L_j.",
        (
            r"p_j = \frac{L_j}{\Sigma_k L_k}",
            r"w_j \leftarrow w_j - \frac{1}{L_j} \nabla_j F(w)",
        ),
    ),
    "2.1.3": Question(
        COORDINATE,
        "uniform_sampling",
        "Uniform sampling, a step per coordinate",
        "Keep the steps 1/L_j, but draw every coordinate equally often.",
        (r"p_j = \frac{1}{d}, \quad w_j \leftarrow w_j - \frac{1}{L_j} \nabla_j F(w)",),
    ),
    "2.1.4": Question(
        COORDINATE,
        "all_rules",
        "Which coordinate rule wins, and why",
        "Explain the order of the three random rules by their rates near the optimum, where the"
        " Hessian H has least eigenvalue μ and D = diag(L_j). Add cyclic order, and the greedy"
        " (Gauss-Southwell) rule, whose every update costs a full gradient.",
        (
            r"\mathrm{greedy:}\ j = \mathrm{argmax}_k\, |\nabla_k F(w)|",
            r"\mathrm{local\ rates:}\ \frac{\mu}{d L_c},\ \frac{\mu}{\Sigma_j L_j},"
            r"\ \frac{\lambda_{\min}(D^{-1/2} H D^{-1/2})}{d}",
        ),
    ),
    "2.2.1": Question(
        PROXIMAL,
        "ridge",
        "Softmax with an L2 penalty",
        "Add half the squared Frobenius norm of W, times λ, to the softmax loss and its gradient."
        " Minimise the sum with findMin.",
        (r"F(W) = f(W) + \frac{\lambda}{2} \|W\|_F^2",),
    ),
    "2.2.2": Question(
        PROXIMAL,
        "lasso",
        "Softmax with an L1 penalty",
        "Give proxGradL1 the softmax loss alone. It deals with the L1 penalty by a soft threshold"
        " after each gradient step, which sets weights to exactly zero.",
        (
            r"V = W - \alpha \nabla f(W)",
            r"W_{jc} \leftarrow \mathrm{sign}(V_{jc})\, \max(0,\, |V_{jc}| - \alpha \lambda)",
        ),
    ),
    "2.2.3": Question(
        PROXIMAL,
        "group_lasso",
        "Softmax with a group-L1 penalty",
        "Make each row of W a group, and let proxGradGL1 threshold whole groups. A row of zeros is"
        " a feature that the model does without.",
        (
            r"V = W - \alpha \nabla f(W)",
            r"W_g \leftarrow \frac{V_g}{\|V_g\|}\, \max(0,\, \|V_g\| - \alpha \lambda)",
        ),
    ),
    "2.3.1": Question(
        STOCHASTIC,
        "step_sizes",
        "Step sizes for SGD",
        "Step along one random example's gradient at a time. Try three schedules for the step"
        " size, and report the best.",
        (
            r"w \leftarrow w - \alpha_t \nabla f_i(w)",
            r"\alpha_t = \frac{n}{\lambda t}, \quad \frac{c}{\sqrt{t}} \quad \mathrm{or} \quad c",
        ),
    ),
    "2.3.2": Question(
        STOCHASTIC,
        "averaging",
        "Averaging the iterates",
        "Leave SGD as it is, but report the mean of its iterates: of them all, or of the second"
        " half.",
        (r"\bar{w}_t = \bar{w}_{t-1} + \frac{1}{t} (w_t - \bar{w}_{t-1})",),
    ),
    "2.3.3": Question(
        STOCHASTIC,
        "adagrad",
        "AdaGrad",
        "Give each coordinate its own step size, from the gradients seen so far. Compare with SGD,"
        " then again with the columns scaled from 0.01 to 100.",
        (
            r"w \leftarrow w - \alpha D \nabla f_i(w)",
            r"D_{jj} = \left(\delta + \sum_{k \leq t} (\nabla_j f_{i_k}(w_k))^2\right)^{-1/2}",
        ),
    ),
    "2.3.4": Question(
        STOCHASTIC,
        "sag",
        "Stochastic average gradient (SAG)",
        "Remember each example's last gradient. Refresh one per step, and move along the mean of"
        " them all with the step 1/L.",
        (
            r"g_i \leftarrow \nabla f_i(w), \quad w \leftarrow w - \frac{1}{L n} \sum_k\, g_k",
            r"L = \frac{1}{4}\, \max_i \|x_i\|^2 + \frac{\lambda}{n}",
        ),
    ),
    "3.1": Question(
        STEEPEST,
        "two_norm",
        "Steepest descent in the 2-norm",
        "Find the p that minimises gᵀp over a round ball, where g is the gradient. The method is"
        " gradient descent.",
        (r"p = -g, \quad g^T p = -\|g\|_2^2",),
    ),
    "3.2": Question(
        STEEPEST,
        "one_norm",
        "Steepest descent in the 1-norm",
        "Find the p that minimises gᵀp over a ball of the 1-norm, where g is the gradient. The"
        " method is greedy coordinate descent.",
        (r"p = -g_j e_j, \quad j = \mathrm{argmax}_k\, |g_k|", r"g^T p = -\|g\|_\infty^2"),
    ),
    "3.3": Question(
        STEEPEST,
        "max_norm",
        "Steepest descent in the ∞-norm",
        "Find the p that minimises gᵀp over a ball of the ∞-norm, where g is the gradient. The"
        " method follows the gradient's signs.",
        (r"p = -\|g\|_1\, \mathrm{sign}(g), \quad g^T p = -\|g\|_1^2",),
    ),
}
