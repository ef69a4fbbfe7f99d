"""The conventions by which scikit-learn's tools clone, tune and score a model."""

import sys
from functools import cache
from inspect import Parameter, signature
from typing import Any

from descentcore.checks import InputError

SETTINGS = ("lammy", "bias", "solver", "tol", "maxPasses", "seed")


class Estimator:
    _estimator_type = "regressor"
    _many_classes = True

    @classmethod
    @cache
    def _defaults(cls) -> dict[str, Any]:
        """The constructor's arguments, a subclass's own and those that it passes on."""
        found: dict[str, Any] = {}
        for owner in cls.__mro__[:-1]:
            if "__init__" in vars(owner):
                _, *arguments = signature(vars(owner)["__init__"]).parameters.values()
                variable = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD
                found = {a.name: a.default for a in arguments if a.kind not in variable} | found
                if all(a.kind != Parameter.VAR_KEYWORD for a in arguments):
                    break
        return found

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._defaults() if hasattr(self, name)}

    def set_params(self, **settings: Any) -> Any:
        known = dict.fromkeys([*SETTINGS, *self._defaults()])
        for name in settings.keys() - known:
            raise InputError(f"There is no setting {name!r}; there are {', '.join(known)}.")
        vars(self).update(settings)
        return self

    def __repr__(self) -> str:
        usual, now = self._defaults(), self.get_params()
        changed = [f"{k}={v!r}" for k, v in now.items() if repr(v) != repr(usual[k])]
        return f"{type(self).__name__}({', '.join(changed)})"

    def check_fitted(self) -> None:
        if self.__sklearn_is_fitted__():
            return
        error: type[Exception] = InputError
        if theirs := sys.modules.get("sklearn.exceptions"):  # whoever imported it may catch it
            error = type("NotFittedError", (InputError, theirs.NotFittedError), {})
        raise error(f"This {type(self).__name__} is not fitted: call fit(X, y) first.")

    def __sklearn_is_fitted__(self) -> bool:
        return "result" in vars(self)

    def __sklearn_tags__(self) -> Any:
        # Only scikit-learn calls this, so it is already imported.
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        classifies = self._estimator_type == "classifier"
        return Tags(
            estimator_type=self._estimator_type,
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(multi_class=self._many_classes) if classifies else None,
            regressor_tags=None if classifies else RegressorTags(),
            input_tags=InputTags(sparse=True),
        )
