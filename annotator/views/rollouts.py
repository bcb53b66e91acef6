from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from annotator.domain.access import Access
from annotator.domain.corpus import rollouts
from annotator.models.people import Role
from annotator.views.base import P, paginate, posted, project_view, refusals_on
from annotator.views.model_jobs import ModelJobForm, prompt_field, split_field


class SampleForm(ModelJobForm):
    basic = ("model", "samples", "limit", "pilot")

    samples = forms.IntegerField(label="Solutions a problem", initial=rollouts.SAMPLES)
    limit = forms.IntegerField(
        label="Problems",
        required=False,
        help_text="How many to draw at random. Empty for all.",
    )
    split = split_field()
    subset = forms.CharField(required=False)
    prompt = prompt_field("It holds {{problem}}. Empty asks for steps and a boxed answer.")
    temperature = forms.FloatField(initial=rollouts.SAMPLING.temperature)
    max_tokens = forms.IntegerField(label="Longest solution, in tokens", initial=rollouts.SAMPLING.max_tokens)


@project_view(Role.ADMIN, "GET", "POST")
def sampling(request: HttpRequest, access: Access) -> HttpResponse:
    form = SampleForm(access.project, posted(request))
    if form.is_valid():
        with refusals_on(form):
            return redirect(rollouts.start_sampling(**form.cleaned_data, by=access.user))
    page = paginate(request, access.project.jobs.filter(kind="sample").order_by("-pk"))
    return render(request, "traces/sampling.html", {"form": form, "page": page})


urlpatterns = [path(f"{P}traces/sampling/", sampling, name="sampling")]
