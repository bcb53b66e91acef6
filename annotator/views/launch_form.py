"""The launch form, and how its fields become a round's plan."""

from collections.abc import Mapping
from typing import Any

from django import forms

from annotator.domain.rounds.launching import MAX_BUDGET
from annotator.models.corpus import Split
from annotator.models.people import Project
from annotator.models.rounds import Round
from learning.training.settings import PRESETS

Strategy = Round.Strategy
PURPOSES = {
    Split.TRAIN: "Training the verifier",
    Split.VALIDATION: "Validation, which decides promotions",
    Split.BENCH: "The benchmark, which is published",
}
STRATEGIES = {
    Strategy.UNCERTAINTY: "Where the verifier is least sure",
    Strategy.RANDOM: "At random",
    Strategy.CALIBRATION: "For calibration, by every expert",
}
QUOTAS = {
    "subset": "Subsets",
    "generator": "Generators",
    "final_answer_correct": "Right and wrong final answers",
}
SUGGESTED = ("budget", "purpose", "strategy")
PLAIN_SETTINGS = ("summarizer", "whole_pool", "pilot", "token_cap", "chain_budget")


class SettingsField(forms.JSONField):
    widget = forms.Textarea({"rows": 3, "spellcheck": "false"})

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, **options)

    def clean(self, value: Any) -> dict[str, Any]:
        settings = super().clean(value) or {}
        if not isinstance(settings, dict):
            raise forms.ValidationError("Give a JSON object, between { and }.")
        return settings

    def prepare_value(self, value: Any) -> Any:
        return super().prepare_value(value) if value else ""


class LaunchForm(forms.Form):
    more = (*PLAIN_SETTINGS, "quotas", "preset", "settings")

    budget = forms.IntegerField(
        min_value=1, max_value=MAX_BUDGET, initial=100, help_text="How many solutions to put before experts."
    )
    purpose = forms.ChoiceField(label="The labels are for", choices=PURPOSES, widget=forms.RadioSelect)
    strategy = forms.ChoiceField(label="Choose the cases", choices=STRATEGIES, widget=forms.RadioSelect)
    train = forms.BooleanField(label="Train the verifier afterwards", required=False)

    chain_budget = forms.IntegerField(
        label="Go on by itself, up to this many labels",
        min_value=1,
        required=False,
        help_text="When the round ends, another like it is launched, until this many cases were queued in all.",
    )
    token_cap = forms.IntegerField(
        min_value=1, required=False, help_text="Each of the round's jobs pauses at this many output tokens."
    )
    pilot = forms.BooleanField(label="Pause after a pilot, with an estimate of the tokens", required=False)
    whole_pool = forms.BooleanField(label="Score the whole pool, not a sample of it", required=False)
    quotas = forms.MultipleChoiceField(
        label="Draw equally from", choices=QUOTAS, widget=forms.CheckboxSelectMultiple, required=False
    )
    summarizer = forms.ChoiceField(
        required=False, help_text="It turns raw traces into steps as they are drawn."
    )
    preset = forms.ChoiceField(label="Training preset", required=False)
    settings = SettingsField(label="Other settings", help_text='JSON, such as {"selection": {"samples": 8}}.')

    def __init__(self, project: Project, data: Any, suggested: Mapping[str, Any]) -> None:
        self.project, verifier = project, project.current_verifier
        can_train = verifier is not None and verifier.model.trainable
        last = (
            project.rounds.filter(purpose=Split.TRAIN)
            .exclude(strategy=Strategy.CALIBRATION)
            .order_by("number")
            .last()
        )
        initial = {
            "purpose": Split.TRAIN,
            "strategy": Strategy.UNCERTAINTY if verifier else Strategy.RANDOM,
            "train": can_train,
            **({"budget": last.budget} if last else {}),
            **{name: value for name, value in project.round_settings.items() if name in PLAIN_SETTINGS},
        }
        super().__init__(
            data, initial=initial | {name: suggested[name] for name in SUGGESTED if name in suggested}
        )
        models = project.language_models.order_by("name").values_list("name", "name")
        self._offer("summarizer", {"": "None: queue only what has steps", **dict(models)})
        self._offer("preset", {"": "The project's default", **{name: name for name in PRESETS}})
        if verifier is None:
            self._offer(
                "strategy", {key: text for key, text in STRATEGIES.items() if key != Strategy.UNCERTAINTY}
            )
            self.fields[
                "strategy"
            ].help_text = "Choosing by uncertainty needs a verifier, and there is none yet."
        elif not can_train:
            self.fields["train"].help_text = f"{verifier} is only an endpoint. Training needs its weights."
        self.fields["train"].disabled = not can_train

    def _offer(self, name: str, choices: dict[Any, str]) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ChoiceField)
        field.choices = choices.items()

    def more_has_errors(self) -> bool:
        return any(name in self.errors for name in self.more)

    def plan(self) -> dict[str, Any]:
        """The arguments of `launch_round`. Fields that the page hides for this kind of round play no part."""
        data, inherited = self.cleaned_data, self.project.round_settings
        held_out = data["purpose"] != Split.TRAIN
        strategy = Strategy.RANDOM if held_out else data["strategy"]
        train = data["train"] and not held_out and strategy != Strategy.CALIBRATION
        settings = {name: data[name] for name in PLAIN_SETTINGS if data[name] or inherited.get(name)}
        if strategy != Strategy.UNCERTAINTY and data["quotas"]:
            settings["quotas"] = dict.fromkeys(data["quotas"], "equal")
        settings |= data["settings"]
        training = settings.get("training", inherited.get("training", {}))
        if train and data["preset"] and isinstance(training, dict):
            settings["training"] = training | {"preset": data["preset"]}
        plan = {"budget": data["budget"], "purpose": data["purpose"]}
        return plan | {"strategy": strategy, "train": train, "settings": settings}
