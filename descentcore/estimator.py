"""The conventions by which scikit-learn's tools clone, tune and score a model."""

from typing import Any

from descentcore.checks import InputError

SETTINGS = ("lammy", "bias", "solver", "tol", "maxPasses", "seed")


class Estimator:
    _estimator_type = "regressor"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SETTINGS}

    def set_params(self, **settings: Any) -> Any:
        for name in settings.keys() - set(SETTINGS):
            raise InputError(f"There is no setting {name!r}; there are {', '.join(SETTINGS)}.")
        vars(self).update(settings)
        return self

    def __repr__(self) -> str:
        defaults = type(self)().get_params()
        changed = [f"{k}={v!r}" for k, v in self.get_params().items() if v != defaults[k]]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return "result" in vars(self)

    def __sklearn_tags__(self) -> Any:
        # Only scikit-learn calls this, so it is already imported.
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        classifies = self._estimator_type == "classifier"
        return Tags(
            estimator_type=self._estimator_type,
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags() if classifies else None,
            regressor_tags=None if classifies else RegressorTags(),
            input_tags=InputTags(sparse=True),
        )
