from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from annotator.domain.access import Access, require_site_admin
from annotator.domain.people import people
from annotator.domain.people.projects import list_projects, update_project
from annotator.models.people import Role
from annotator.views.base import P, paginate, posted, project_view, refusals_on, signed_in
from annotator.views.launch_form import SettingsField


class NewProjectForm(forms.Form):
    name = forms.CharField(max_length=200)
    slug = forms.SlugField(
        label="Short name",
        max_length=50,
        required=False,
        help_text="For addresses and commands. It is made from the name if left empty, and cannot be changed.",
    )


class SettingsForm(forms.Form):
    name = forms.CharField(max_length=200)
    validation_share = forms.FloatField(
        min_value=0, max_value=1, help_text="Of new problems, from 0 to 1. Their labels decide promotions."
    )
    bench_share = forms.FloatField(
        min_value=0,
        max_value=1,
        help_text="Of new problems. Their labels are published, and never trained on.",
    )
    round_settings = SettingsField(
        help_text='JSON that every new round starts from, such as {"selection": {"samples": 8}}.'
    )


class GuidelinesForm(forms.Form):
    guidelines = forms.CharField(
        widget=forms.Textarea({"rows": 20}),
        required=False,
        help_text="Markdown, with mathematics between $ signs.",
    )


@login_required
@require_http_methods(["GET", "POST"])
def home(request: HttpRequest) -> HttpResponse:
    user, form, q = signed_in(request), NewProjectForm(posted(request)), request.GET.get("q", "")
    if form.is_bound:
        require_site_admin(user, "create a project")
    if form.is_valid():
        with refusals_on(form):
            return redirect("project", people.create_project(**form.cleaned_data).slug)
    return render(
        request,
        "projects/home.html",
        {"page": paginate(request, list_projects(user, q)), "form": form, "q": q},
    )


@project_view(Role.ADMIN, "GET", "POST")
def settings(request: HttpRequest, access: Access) -> HttpResponse:
    project = access.project
    initial = {name: getattr(project, name) for name in SettingsForm.base_fields}
    form = SettingsForm(posted(request), initial=initial)
    if form.is_valid():
        with refusals_on(form):
            update_project(project, **form.cleaned_data)
            messages.success(request, "The settings are saved.")
            return redirect("settings", project.slug)
    return render(request, "projects/settings.html", {"form": form})


@project_view(Role.ADMIN, "GET", "POST")
def guidelines(request: HttpRequest, access: Access) -> HttpResponse:
    project = access.project
    form = GuidelinesForm(posted(request), initial={"guidelines": project.guidelines})
    if form.is_valid():
        with refusals_on(form):
            people.set_guidelines(project, form.cleaned_data["guidelines"])
            messages.success(request, f"Version {project.guidelines_version} of the guidelines is in force.")
            return redirect("guidelines", project.slug)
    page = paginate(request, project.guidelines_versions.order_by("-version"), 10)
    return render(request, "projects/guidelines.html", {"form": form, "page": page})


@project_view(Role.ADMIN, "POST")
def preview_guidelines(request: HttpRequest, access: Access) -> HttpResponse:
    text = request.POST.get("guidelines", "")[: people.LONGEST_GUIDELINES]
    return render(request, "projects/preview.html", {"text": text})


urlpatterns = [
    path("", home, name="home"),
    path(f"{P}settings/", settings, name="settings"),
    path(f"{P}settings/guidelines/", guidelines, name="guidelines"),
    path(f"{P}settings/guidelines/preview/", preview_guidelines, name="preview-guidelines"),
]
