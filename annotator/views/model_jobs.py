"""What the forms that start a model's job share."""

from typing import Any

from django import forms

from annotator.models.corpus import Split
from annotator.models.people import Project
from annotator.models.verifiers import LanguageModel


def split_field() -> forms.ChoiceField:
    return forms.ChoiceField(choices=[("", "All splits"), *Split.choices], required=False)


def prompt_field(help_text: str) -> forms.CharField:
    return forms.CharField(widget=forms.Textarea({"rows": 3}), required=False, help_text=help_text)


class ModelJobForm(forms.Form):
    """Fields named in `basic` are always shown. The rest wait under "More options"."""

    basic: tuple[str, ...] = ("model",)

    model = forms.ModelChoiceField(LanguageModel.objects.none(), to_field_name="name", empty_label=None)
    pilot = forms.BooleanField(label="Pause after a few, with an estimate of the whole cost", required=False)
    token_cap = forms.IntegerField(
        min_value=1, max_value=10**15, required=False, help_text="The job pauses at this many output tokens."
    )

    def __init__(self, project: Project, data: Any = None, **options: Any) -> None:
        super().__init__(data, **options)
        self.models = project.language_models.order_by("-pk")
        field = self.fields["model"]
        assert isinstance(field, forms.ModelChoiceField)
        field.queryset = self.models
        self.order_fields([name for name in self.fields if name not in ("pilot", "token_cap")])

    def more_has_errors(self) -> bool:
        return any(name in self.fields and name not in self.basic for name in self.errors)
