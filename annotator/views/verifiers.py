import json
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path

from annotator.domain.access import Access, require_site_admin
from annotator.domain.training.training import start_training
from annotator.domain.verifiers import verifier_exports, verifiers
from annotator.domain.verifiers.endpoints import find_unreachable
from annotator.downloads import send
from annotator.models.people import Project, Role
from annotator.models.verifiers import Verifier
from annotator.views.base import P, paginate, posted, project_view, refusals_on, search
from annotator.views.launch_form import SettingsField
from learning.prompts import load_template
from learning.training.settings import PRESETS
from learning.types import Sampling

DEFAULT = Sampling()


class ModelForm(forms.Form):
    name = forms.SlugField(max_length=100, help_text="Letters, digits, hyphens and underscores.")
    model = forms.CharField(
        help_text="A hub name such as Qwen/Qwen3-8B, a folder on the server, or the name that an endpoint serves."
    )
    endpoints = forms.CharField(
        required=False,
        help_text="Such as http://gpu-1:8000/v1, with a space between replicas. Without one, a worker loads it.",
    )
    api_key = forms.CharField(
        label="API key", required=False, widget=forms.PasswordInput({"autocomplete": "new-password"})
    )
    base = forms.CharField(
        label="Weights behind the endpoint",
        required=False,
        help_text="A hub name or a folder. Without it, an endpoint can score and teach but cannot be trained.",
    )

    def clean_endpoints(self) -> list[str]:
        return self.cleaned_data["endpoints"].replace(",", " ").split()


class VerifierForm(ModelForm):
    kind = forms.ChoiceField(
        choices=Verifier.Kind,
        initial=Verifier.Kind.OPV,
        help_text="OPV names the first wrong step. Mirror judges the final answer.",
    )
    prompt = forms.CharField(
        widget=forms.Textarea({"rows": 8}),
        required=False,
        help_text="It may hold {{problem}}, {{steps}}, {{solution}} and {{reference}}. Empty for the default.",
    )
    with_reference = forms.BooleanField(label="Show it the reference", required=False)
    temperature = forms.FloatField(initial=DEFAULT.temperature)
    top_p = forms.FloatField(label="Top-p", initial=DEFAULT.top_p)
    max_tokens = forms.IntegerField(label="Longest output, in tokens", initial=DEFAULT.max_tokens)

    def __init__(self, access: Access, data: Any, like: Verifier | None) -> None:
        copied = like and {
            "model": like.model.name,
            **{name: getattr(like, name) for name in ("kind", "prompt", "with_reference")},
            **like.sampling,
        }
        super().__init__(data, initial=copied or None)
        if access.user.is_superuser:
            self.fields["model"].help_text += " A registered model's name also works."
            return
        names = access.project.language_models.order_by("name").values_list("name", "name")
        self.fields["model"] = forms.ChoiceField(choices=names, help_text="A site admin registers models.")
        for name in ("endpoints", "api_key", "base"):
            del self.fields[name]


class TrainingForm(forms.Form):
    verifier: Any = forms.ModelChoiceField(None, label="Start from", to_field_name="name", empty_label=None)
    model: Any = forms.ModelChoiceField(
        None, label="With the weights of", to_field_name="name", required=False, empty_label="That verifier"
    )
    name = forms.SlugField(label="Name of the result", max_length=100, required=False)
    preset = forms.ChoiceField(
        choices=[("", "To suit the machine"), *zip(PRESETS, PRESETS, strict=True)], required=False
    )
    settings = SettingsField(
        label="Changes to the preset",
        help_text='JSON, such as {"rft": {"teachers": ["big"]}, "dapo": {"steps": 0}}.',
    )
    rehearse = forms.BooleanField(
        label="Only rehearse: a few steps to prove the hardware, with no labels and no result", required=False
    )

    def __init__(self, project: Project, data: Any) -> None:
        changes = dict(project.round_settings.get("training", {}))
        initial = {
            "verifier": project.current_verifier,
            "preset": changes.pop("preset", ""),
            "settings": changes,
        }
        super().__init__(data, initial=initial)
        self.fields["verifier"].queryset = project.verifiers.filter(kind=Verifier.Kind.OPV).order_by("-pk")  # type: ignore[attr-defined]
        self.fields["model"].queryset = project.language_models.order_by("-pk")  # type: ignore[attr-defined]


@project_view(Role.ADMIN)
def registry(request: HttpRequest, access: Access) -> HttpResponse:
    rows = search(request, verifiers.list_verifiers(access.project), "name")
    return render(request, "verifiers/list.html", {"page": paginate(request, rows)})


@project_view(Role.ADMIN, "GET", "POST")
def new_verifier(request: HttpRequest, access: Access) -> HttpResponse:
    like = access.project.verifiers.filter(name=request.GET.get("like")).first()
    form = VerifierForm(access, posted(request), like)
    if form.is_valid():
        fields = dict(form.cleaned_data)
        sampling = {name: fields.pop(name) for name in Sampling.__struct_fields__}
        with refusals_on(form):
            return redirect(
                verifiers.add_verifier(access.project, **fields, sampling=sampling, by=access.user)
            )
    return render(request, "verifiers/new.html", {"form": form, "default_prompt": load_template("opv")})


@project_view(Role.ADMIN, "GET", "POST")
def models(request: HttpRequest, access: Access) -> HttpResponse:
    form = ModelForm(posted(request))
    if form.is_bound:
        require_site_admin(access.user, "name a model")
    if form.is_valid():
        with refusals_on(form):
            verifiers.register_model(
                access.project, source=form.cleaned_data.pop("model"), **form.cleaned_data
            )
            return redirect("models", access.project.slug)
    page = paginate(request, search(request, access.project.language_models.order_by("-pk"), "name"))
    return render(request, "verifiers/models.html", {"form": form, "page": page})


@project_view(Role.ADMIN, "POST")
def test_connection(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    if faults := find_unreachable(verifiers.find_model(access.project, name)):
        messages.error(request, " ".join(faults))
    else:
        messages.success(request, f"Every endpoint of {name} answers.")
    return redirect("models", access.project.slug)


@project_view(Role.ADMIN, "GET", "POST")
def training(request: HttpRequest, access: Access) -> HttpResponse:
    form = TrainingForm(access.project, posted(request))
    if form.is_valid():
        fields = dict(form.cleaned_data)
        fields["settings"] = {"preset": fields.pop("preset")} | fields["settings"]
        with refusals_on(form):
            return redirect(start_training(access.project, access.user, **fields))
    return render(request, "verifiers/training.html", {"form": form})


@project_view(Role.ADMIN)
def verifier(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    found = verifiers.find_verifier(access.project, name)
    context = {
        "verifier": found,
        "provenance": json.dumps(found.provenance, indent=2),
        "promotion": verifiers.find_last_promotion(found),
        "export": verifier_exports.find_export(found),
    }
    return render(request, "verifiers/detail.html", context)


@project_view(Role.ADMIN, "POST")
def promote(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    verifiers.promote_verifier(found := verifiers.find_verifier(access.project, name))
    messages.success(request, f"{found} is now the current verifier.")
    return redirect(found)


@project_view(Role.ADMIN, "POST")
def roll_back(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    restored = verifiers.roll_back(verifiers.find_verifier(access.project, name))
    messages.success(request, f"{restored} is the current verifier again.")
    return redirect(restored)


@project_view(Role.ADMIN, "GET", "POST")
def export(request: HttpRequest, access: Access, name: str) -> HttpResponseBase:
    found = verifiers.find_verifier(access.project, name)
    if request.method == "POST":
        return redirect(verifier_exports.start_export(found, access.user))
    return send(request, verifier_exports.download_export(found))


ONE = f"{P}verifiers/<slug:name>/"
urlpatterns = [
    path(f"{P}verifiers/", registry, name="verifiers"),
    path(f"{P}new-verifier/", new_verifier, name="new-verifier"),
    path(f"{P}models/", models, name="models"),
    path(f"{P}models/<slug:name>/connection/", test_connection, name="model-connection"),
    path(f"{P}training/", training, name="training"),
    path(ONE, verifier, name="verifier"),
    path(f"{ONE}promote/", promote, name="promote-verifier"),
    path(f"{ONE}rollback/", roll_back, name="roll-back-verifier"),
    path(f"{ONE}export/", export, name="export-verifier"),
]
