import reprlib
from typing import Any

import msgspec
from django import forms
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path

from annotator.domain.access import Access
from annotator.domain.corpus import imports
from annotator.downloads import send
from annotator.models.corpus import Split
from annotator.models.people import Role
from annotator.views.base import P, paginate, posted, project_view, refusals_on, search
from learning.records import Mapping, limits, make_storable
from learning.records.mapping import FIELDS, look_up

RECORDS_SHOWN = 3
NOT_READ = "-"
# A column's choice has a prefix, so that a column may be named anything.
COLUMN = "column:"

_brief = reprlib.Repr()
_brief.maxstring, _brief.maxlist, _brief.maxdict, _brief.maxlevel = 80, 2, 2, 2


class UploadForm(forms.Form):
    file = forms.FileField(
        required=False, help_text="JSON, JSON Lines, CSV, TSV or Parquet. Text may be gzipped."
    )
    dataset = forms.CharField(
        label="Or a Hugging Face dataset",
        required=False,
        max_length=1000,
        help_text="owner/name, owner/name:config:split, or a path on the server.",
    )

    def clean(self) -> None:
        if not self.errors and bool(self.cleaned_data["file"]) == bool(self.cleaned_data.get("dataset")):
            self.add_error("file", "Choose a file, or name a dataset, and not both.")


class OptionsForm(forms.Form):
    split = forms.ChoiceField(choices=[("", "By a hash of each problem"), *Split.choices], required=False)
    labels = forms.ChoiceField(
        choices=[("keep", "Keep"), ("gold", "Keep, as gold cases"), ("ignore", "Ignore")], required=False
    )
    source = forms.CharField(
        label="Credit",
        required=False,
        max_length=limits.NAME_LENGTH,
        help_text="The source and its licence, as a release's card should name them. By default the file's name.",
    )
    skip_bad_rows = forms.BooleanField(label="Skip bad rows, and import the others", required=False)
    hold_out = forms.BooleanField(
        label="Move known problems out of train, if they were never used and a held-out split is named",
        required=False,
    )


class MappingForm(forms.Form):
    first_step = forms.TypedChoiceField(
        label="The first step is",
        choices=[("", "0, unless in doubt"), ("0", "0"), ("1", "1")],
        coerce=int,
        empty_value=None,
        required=False,
    )
    no_error = forms.CharField(
        label="A correct solution's label",
        required=False,
        max_length=50,
        empty_value=None,
        help_text="Where it is not -1. Type blank for an empty cell.",
    )
    separator = forms.CharField(
        label="Steps are separated by",
        required=False,
        max_length=50,
        empty_value=None,
        strip=False,
        help_text="Where they come as one text. \\n is a line break.",
    )

    def __init__(self, data: Any) -> None:
        super().__init__(data, prefix="map")
        for name in FIELDS:
            label = name.replace("_", " ").capitalize()
            self.fields[name] = forms.CharField(label=label, required=False, strip=False, widget=forms.Select)

    def offer(self, preview: imports.Preview) -> None:
        """The columns are known only once the file has been read with the mapping so far."""
        columns = [(COLUMN + column, column) for column in preview.columns]
        for name in FIELDS:
            found = preview.matched.get(name) if not self[name].value() else None
            automatic = f"Found: {make_storable(found)}" if found else "—"
            self.fields[name].widget.choices = [("", automatic), *columns, (NOT_READ, "Do not read")]

    def column_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in FIELDS]

    def label_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.declared_fields]

    def to_mapping(self) -> Mapping:
        given = {name: value for name, value in self.cleaned_data.items() if value not in ("", None)}
        for name in given.keys() & FIELDS:
            given[name] = "" if given[name] == NOT_READ else given[name].removeprefix(COLUMN)
        if given.get("no_error") == "blank":
            given["no_error"] = ""
        return Mapping(**given)


def _spell_options(options: dict[str, Any]) -> dict[str, Any]:
    """An earlier import's options as the two forms' data, so that a second try starts from them."""
    data = {name: value for name, value in options.items() if value and name != "mapping"}
    for name, value in options.get("mapping", {}).items():
        if name in FIELDS:
            data[f"map-{name}"] = COLUMN + value if value else NOT_READ
        else:
            data[f"map-{name}"] = str(value) or "blank"
    return data


@project_view(Role.ADMIN, "GET", "POST")
def import_list(request: HttpRequest, access: Access) -> HttpResponse:
    project, form = access.project, UploadForm(posted(request), request.FILES or None)
    if not access.user.is_superuser:
        del form.fields["dataset"]
    if form.is_valid():
        with refusals_on(form):
            if file := form.cleaned_data["file"]:
                upload = imports.keep_upload(project, file)
            else:
                upload = imports.name_dataset(project, form.cleaned_data["dataset"], access.user)
            return redirect("upload", project.slug, upload.pk)
    page = paginate(request, search(request, imports.list_imports(project), "params__name"))
    return render(request, "imports/list.html", {"form": form, "page": page})


@project_view(Role.ADMIN, "GET", "POST")
def upload_preview(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    upload = imports.find_upload(access.project, id)
    earlier = imports.last_import(upload)
    data = posted(request) or _spell_options(earlier.params["options"] if earlier else {})
    choices, mapping, options = OptionsForm(data), MappingForm(data), imports.Options()
    if choices.is_valid() & mapping.is_valid():
        chosen = {name: value for name, value in choices.cleaned_data.items() if value}
        options = msgspec.structs.replace(options, mapping=mapping.to_mapping(), **chosen)
        if "start" in request.POST:
            return redirect(imports.start_import(upload, options, access.user))
    preview = imports.preview_upload(upload, options)
    mapping.offer(preview)
    context = {
        "upload": upload,
        "options": choices,
        "mapping": mapping,
        "preview": preview,
        "records": preview.records[:RECORDS_SHOWN],
        "columns": _show_columns(preview),
    }
    return render(request, "imports/preview.html", context)


def _show_columns(preview: imports.Preview) -> list[tuple[str, str, str]]:
    """Each column, the field that it is read as, and its first value."""
    fields = {column: field for field, column in preview.matched.items()}
    rows = []
    for column in preview.columns:
        value = next(
            (value for row in preview.sample if (value := look_up(row, column)) not in (None, "")), ""
        )
        example = value[:200] if isinstance(value, str) else _brief.repr(value)
        rows.append((column, fields.get(column, ""), make_storable(example)))
    return rows


@project_view(Role.ADMIN)
def bad_rows(request: HttpRequest, access: Access, id: int) -> HttpResponseBase:
    return send(request, imports.export_bad_rows(access.project, id))


urlpatterns = [
    path(f"{P}imports/", import_list, name="imports"),
    path(f"{P}imports/uploads/<int:id>/", upload_preview, name="upload"),
    path(f"{P}imports/<int:id>/bad-rows.jsonl", bad_rows, name="bad-rows"),
]
