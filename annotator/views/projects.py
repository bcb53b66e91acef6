from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from annotator.domain import people
from annotator.domain.access import Access, require_site_admin, visible_projects
from annotator.domain.projects import update_project
from annotator.models.people import Role
from annotator.views.base import P, paginate, posted, project_view, refusals_on, signed_in


class NewProjectForm(forms.Form):
    name = forms.CharField(max_length=200)
    slug = forms.SlugField(
        max_length=50, help_text="Its name in addresses and commands. It cannot be changed."
    )


class SettingsForm(forms.Form):
    name = forms.CharField(max_length=200)
    guidelines = forms.CharField(
        widget=forms.Textarea(attrs={"rows": 12}),
        required=False,
        help_text="Markdown and mathematics. Each answer records the version that was in force.",
    )
    validation_share = forms.FloatField(help_text="Of new problems. It decides promotions.")
    bench_share = forms.FloatField(help_text="Of new problems. It is published, and never trained on.")
    round_settings = forms.JSONField(
        widget=forms.Textarea(attrs={"rows": 4}),
        required=False,
        help_text="JSON that every new round starts from.",
    )

    def clean_round_settings(self) -> object:
        return self.cleaned_data["round_settings"] or {}


@login_required
@require_http_methods(["GET", "POST"])
def home(request: HttpRequest) -> HttpResponse:
    user, form = signed_in(request), NewProjectForm(posted(request))
    if form.is_bound:
        require_site_admin(user, "create a project")
    if form.is_valid():
        with refusals_on(form):
            return redirect("project", people.create_project(**form.cleaned_data).slug)
    page = paginate(request, visible_projects(user).order_by("name"))
    return render(request, "projects/home.html", {"page": page, "form": form})


@project_view(Role.EXPERT)
def overview(request: HttpRequest, access: Access) -> HttpResponse:
    if not access.is_admin:
        return redirect("workbench", access.project.slug)
    rounds = access.project.rounds.select_related("job", "trained").order_by("-number")
    return render(request, "projects/overview.html", {"page": paginate(request, rounds)})


@project_view(Role.ADMIN, "GET", "POST")
def settings(request: HttpRequest, access: Access) -> HttpResponse:
    project = access.project
    form = SettingsForm(
        posted(request), initial={name: getattr(project, name) for name in SettingsForm.base_fields}
    )
    if form.is_valid():
        with refusals_on(form):
            update_project(project, **form.cleaned_data)
            messages.success(request, "The settings are saved.")
            return redirect("settings", project.slug)
    return render(request, "projects/settings.html", {"form": form})


urlpatterns = [
    path("", home, name="home"),
    path(P, overview, name="project"),
    path(f"{P}settings/", settings, name="settings"),
]
