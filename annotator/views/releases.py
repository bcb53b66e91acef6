from django import forms
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.safestring import mark_safe
from markdown_it import MarkdownIt

from annotator.domain.access import Access
from annotator.domain.bench import exports, releases, training_exports
from annotator.domain.errors import Refused
from annotator.downloads import send
from annotator.models.corpus import Split
from annotator.models.people import Role
from annotator.views.base import P, paginate, posted, project_view, refusals_on, search
from learning.records import FORMATS

# A card is true Markdown, unlike a solution's text. Its HTML and images stay text.
_markdown = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")


class ReleaseForm(forms.Form):
    name = forms.CharField(help_text="Such as v1. A release never changes, so its name is used once.")
    license = forms.CharField(
        label="Licence",
        required=False,
        empty_value="unknown",
        help_text="Its id on the Hugging Face Hub, such as cc-by-4.0.",
    )
    notes = forms.CharField(
        required=False,
        max_length=20_000,
        widget=forms.Textarea({"rows": 3}),
        help_text="Markdown for the top of the card.",
    )
    include_imported = forms.BooleanField(
        label="Include imported labels. The card will say so.", required=False
    )


class DownloadForm(forms.Form):
    split = forms.ChoiceField(choices=[("", "All"), *Split.choices], required=False)
    subset = forms.CharField(required=False)


def _read_filters(request: HttpRequest) -> dict[str, str]:
    form = DownloadForm(request.GET)
    if not form.is_valid():
        raise Refused(" ".join(f"{name}: {errors[0]}" for name, errors in form.errors.items()))
    return form.cleaned_data


@project_view(Role.ADMIN, "GET", "POST")
def release_list(request: HttpRequest, access: Access) -> HttpResponse:
    project, form = access.project, ReleaseForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            return redirect(releases.start_release(project, by=access.user, **form.cleaned_data))
    context = {
        "form": form,
        "filters": DownloadForm(auto_id="labels_%s"),
        "formats": FORMATS,
        "page": paginate(request, search(request, releases.list_releases(project), "name")),
        "pending": releases.list_pending(project),
        "ready": releases.count_releasable(project),
    }
    return render(request, "releases/list.html", context)


@project_view(Role.ADMIN)
def release_detail(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    release = releases.find_release(access.project, name)
    card = _markdown.render(releases.read_card(release))
    card = card.replace("<table>", '<div class="table"><table>').replace("</table>", "</table></div>")
    context = {
        "release": release,
        "card": mark_safe(card.partition("</h1>")[2]),
        "formats": FORMATS,
        "subsets": sorted(filter(None, release.facts["subsets"])),
    }
    return render(request, "releases/detail.html", context)


@project_view(Role.ADMIN)
def release_file(request: HttpRequest, access: Access, name: str, extension: str) -> HttpResponseBase:
    release = releases.find_release(access.project, name)
    return send(request, releases.export_release(release, extension, _read_filters(request)["subset"]))


@project_view(Role.ADMIN)
def labels_file(request: HttpRequest, access: Access, extension: str) -> HttpResponseBase:
    return send(request, exports.export_labels(access.project, extension, **_read_filters(request)))


@project_view(Role.ADMIN, "POST")
def training_file(request: HttpRequest, access: Access, shape: str) -> HttpResponseBase:
    return send(request, training_exports.export_training_set(access.project, shape))


urlpatterns = [
    path(f"{P}releases/training-sets/<slug:shape>.jsonl", training_file, name="training-file"),
    path(f"{P}releases/", release_list, name="releases"),
    path(f"{P}releases/labels/all.<slug:extension>", labels_file, name="labels-file"),
    path(f"{P}releases/<str:name>/", release_detail, name="release"),
    path(f"{P}releases/<str:name>.<slug:extension>", release_file, name="release-file"),
]
