"""The expert's pages. All that they show of a case comes from a `Task`, which is blind by construction."""

from collections.abc import Callable
from functools import wraps
from hashlib import sha256
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.cache import never_cache
from msgspec import json

from annotator.domain.access import Access
from annotator.domain.errors import Refused
from annotator.domain.labeling import annotations, assignments, blind, history
from annotator.domain.labeling.entries import MAX_TEXT
from annotator.domain.labeling.queue import explain_empty_queue
from annotator.models.people import Member, Role
from annotator.templatetags.prose import prose
from annotator.views.base import P, paginate, project_view

PAGE, DESK = "workbench/page.html", "workbench/desk.html"
OPEN_STATES = ("held", "expired")
DECLINED = {"later": "Left for later", "outside": "Passed on", "broken": "Reported as broken"}
LOST = (
    "This case is no longer held for you. You can still submit, and your text is kept, but it may not count."
)


class Steps(forms.TypedMultipleChoiceField):
    def valid_value(self, value: str) -> bool:
        return True  # The domain knows the range.


class AnswerForm(forms.Form):
    """Types alone. What makes an answer valid is the domain's to say."""

    first_error = forms.IntegerField(required=False)
    explanation = forms.Field(required=False)
    tolerable = Steps(coerce=int, required=False)
    seconds = forms.FloatField(required=False)


def _read_answer(request: HttpRequest) -> tuple[dict[str, Any], float | None]:
    form = AnswerForm(request.POST)
    for field, errors in form.errors.items():
        raise Refused(f"{field}: {errors[0]}")
    answer: dict[str, Any] = form.cleaned_data | {"explanation": form.cleaned_data["explanation"] or ""}
    return answer, answer.pop("seconds")


def _refusing_in_text(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """The page keeps its form and shows the text: 422 if the expert can mend it, 409 if the case is gone."""

    @wraps(view)
    def guarded(*args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return view(*args, **kwargs)
        except Refused as error:
            status = 422 if error.status == 400 else 409
            return HttpResponse(str(error), status=status, content_type="text/plain; charset=utf-8")

    return guarded


def _show(
    request: HttpRequest, template: str, member: Member, task: blind.Task | None, **context: Any
) -> HttpResponse:
    context["pace"] = history.measure_pace(member)
    if task is None:
        return render(request, template, context | {"empty": explain_empty_queue(member)})
    # A draft in the browser belongs to one text and one revision, whatever id a later database reuses.
    identity = json.encode([member.pk, task.id, task.solution.steps, task.answer])
    context |= {
        "task": task,
        "answer": task.draft or task.answer,
        "editable": task.revisable or task.state in OPEN_STATES,
        "draft_key": sha256(identity).hexdigest()[:20],
        "max_text": MAX_TEXT,
    }
    return render(request, template, context)


@never_cache
@project_view(Role.EXPERT)
def next_case(request: HttpRequest, access: Access) -> HttpResponse:
    return _show(request, PAGE, access.member, assignments.claim(access.member))


@never_cache
@project_view(Role.EXPERT)
def one_case(request: HttpRequest, access: Access, pk: int) -> HttpResponse:
    return _show(request, PAGE, access.member, blind.access_task(access.member, pk))


@project_view(Role.EXPERT, "POST")
@_refusing_in_text
def answer_case(request: HttpRequest, access: Access, pk: int) -> HttpResponse:
    member = access.member
    answer, seconds = _read_answer(request)
    receipt = annotations.submit(member, pk, **answer, seconds=seconds)
    if receipt.feedback:
        return _show(request, DESK, member, blind.access_task(member, pk))
    return _show(request, DESK, member, assignments.claim(member), receipt=receipt)


@project_view(Role.EXPERT, "POST")
@_refusing_in_text
def decline_case(request: HttpRequest, access: Access, pk: int) -> HttpResponse:
    member, reason = access.member, request.POST.get("reason", "")
    answer, seconds = _read_answer(request)
    assignments.save_draft(member, pk, **answer)
    assignments.decline(member, pk, reason, request.POST.get("note", ""), seconds)
    return _show(request, DESK, member, assignments.claim(member), outcome=DECLINED[reason])


@project_view(Role.EXPERT, "POST")
@_refusing_in_text
def keep_case(request: HttpRequest, access: Access, pk: int) -> HttpResponse:
    """Renew the hold. Where the request holds a draft, save it and preview its explanation."""
    member = access.member
    held = bool(assignments.keep_hold(member, pk))
    answered = not held and blind.access_task(member, pk).state == "answered"
    reply = {"lost": "" if held or answered else LOST, "saved": held}
    if "explanation" in request.POST:
        answer, _ = _read_answer(request)
        assignments.save_draft(member, pk, **answer)
        reply["preview"] = prose(answer["explanation"])
    return JsonResponse(reply)


@project_view(Role.EXPERT)
def original(request: HttpRequest, access: Access, pk: int) -> HttpResponse:
    return render(request, "workbench/trace.html", {"trace": blind.read_trace(access.member, pk)})


@project_view(Role.EXPERT)
def own_history(request: HttpRequest, access: Access) -> HttpResponse:
    page = paginate(request, history.list_history(access.member))
    return render(
        request, "workbench/history.html", {"page": page, "pace": history.measure_pace(access.member)}
    )


urlpatterns = [
    path(f"{P}work/", next_case, name="workbench"),
    path(f"{P}work/<int:pk>/", one_case, name="workbench-case"),
    path(f"{P}work/<int:pk>/answer/", answer_case, name="workbench-answer"),
    path(f"{P}work/<int:pk>/decline/", decline_case, name="workbench-decline"),
    path(f"{P}work/<int:pk>/draft/", keep_case, name="workbench-draft"),
    path(f"{P}work/<int:pk>/original/", original, name="workbench-trace"),
    path(f"{P}history/", own_history, name="history"),
]
