from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path

from annotator.domain.access import Access
from annotator.domain.mirror import critique_checks, critiques
from annotator.downloads import send
from annotator.models.people import Role
from annotator.views.base import P, paginate, posted, project_view, refusals_on
from annotator.views.model_jobs import ModelJobForm, prompt_field
from learning.mirror.synthesis import FUNNEL, SAMPLES, SAMPLING


class SynthesizeForm(ModelJobForm):
    basic = ("model", "kind", "limit", "pilot")

    kind = forms.ChoiceField(
        label="Ask for",
        choices=[
            ("mirror", "The final answer's verdict, for Mirror"),
            ("opv", "The first wrong step, for OPV"),
        ],
    )
    limit = forms.IntegerField(
        label="Problems", required=False, help_text="How many to draw at random. Empty for all."
    )
    samples = forms.IntegerField(label="Tries a solution", initial=SAMPLES)
    prompt = prompt_field("It holds {{reference}}, and {{task}} or {{problem}} and {{solution}}.")
    max_tokens = forms.IntegerField(label="Longest critique, in tokens", initial=SAMPLING.max_tokens)


class SendForm(forms.Form):
    count = forms.IntegerField(label="Kept critiques to send", initial=50)


class CheckForm(forms.Form):
    critique = forms.IntegerField(widget=forms.HiddenInput, min_value=1, max_value=2**63 - 1)
    note = forms.CharField(widget=forms.Textarea({"rows": 2}), required=False, max_length=2000)


@project_view(Role.ADMIN, "GET", "POST")
def synthesize(request: HttpRequest, access: Access) -> HttpResponse:
    form = SynthesizeForm(access.project, posted(request))
    if form.is_valid():
        with refusals_on(form):
            return redirect(critiques.start_synthesis(**form.cleaned_data, by=access.user))
    lead = "The model sees each training solution with its reference, and writes a critique that must not mention it."
    return render(
        request, "mirror/start.html", {"form": form, "action": "Synthesize critiques", "lead": lead}
    )


@project_view(Role.ADMIN, "GET", "POST")
def critique_set(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    found = critiques.find_set(access.project, id)
    form = SendForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            sent = critique_checks.send_to_experts(found, form.cleaned_data["count"])
            messages.success(request, f"Experts have {sent:,} more to read, under “Check critiques”.")
            return redirect(found)
    fate = request.GET.get("fate", "kept")
    context = {
        "set": found,
        "form": form,
        "funnel": critiques.count_funnel(found),
        "quality": critique_checks.measure_quality(found),
        "fate": fate,
        "heading": {str(name): text for name, text in FUNNEL.items()}.get(fate, "All"),
        "page": paginate(request, critiques.list_critiques(found, fate).order_by("pk"), 10),
    }
    return render(request, "mirror/set.html", context)


@project_view(Role.ADMIN, "POST")
def critique_file(request: HttpRequest, access: Access, id: int) -> HttpResponseBase:
    return send(request, critiques.export_critiques(critiques.find_set(access.project, id)))


@project_view(Role.EXPERT, "GET", "POST")
def check(request: HttpRequest, access: Access) -> HttpResponse:
    form = CheckForm(posted(request))
    if form.is_valid() and request.POST.get("sound") in ("yes", "no"):
        answer = form.cleaned_data
        sound = request.POST["sound"] == "yes"
        critique_checks.judge_critique(access.project, access.user, answer["critique"], sound, answer["note"])
        return redirect(request.path)
    critique = critique_checks.claim_critique(access.project, access.user)
    if critique and not form.is_bound:
        form.initial["critique"] = critique.pk
    return render(request, "mirror/check.html", {"critique": critique, "form": form})


urlpatterns = [
    path(f"{P}mirror/synthesize/", synthesize, name="synthesize"),
    path(f"{P}mirror/sets/<int:id>/", critique_set, name="critique-set"),
    path(f"{P}mirror/sets/<int:id>.jsonl", critique_file, name="critique-file"),
    path(f"{P}critique-checks/", check, name="critique-check"),
]
