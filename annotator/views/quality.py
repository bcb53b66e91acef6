"""The admin's pages on experts: figures, one expert, the time sheet and the rules of labelling."""

from datetime import timedelta

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone

from annotator.domain.access import Access
from annotator.domain.labeling import experts, figures, timesheets
from annotator.domain.labeling.gold import list_reports
from annotator.domain.labeling.labels import list_labels
from annotator.models.people import Project, Role
from annotator.views.base import P, paginate, posted, project_view, refusals_on


class RulesForm(forms.ModelForm):
    class Meta:
        model = Project
        fields = tuple(experts.RULES)
        widgets = {name: forms.NumberInput({"min": 0, "max": 1}) for name in ("gold_rate", "gold_bar")}


class PeriodForm(forms.Form):
    start = forms.DateField(label="First day", required=False, widget=forms.DateInput({"type": "date"}))
    end = forms.DateField(label="Last day", required=False, widget=forms.DateInput({"type": "date"}))


@project_view(Role.ADMIN)
def quality(request: HttpRequest, access: Access) -> HttpResponse:
    project = access.project
    rounds = list(project.rounds.order_by("-number"))
    chosen = next((round for round in rounds if str(round.number) == request.GET.get("round")), None)
    context = {
        "tab": "figures",
        "rounds": rounds,
        "chosen": chosen,
        "round_figures": figures.measure_rounds(project, chosen),
        "experts": figures.measure_experts(project, chosen),
    }
    return render(request, "quality/figures.html", context)


@project_view(Role.ADMIN)
def expert(request: HttpRequest, access: Access, username: str) -> HttpResponse:
    member = experts.find_expert(access.project, username)
    context = {
        "member": member,
        "figures": figures.measure_experts(access.project, only=member)[0],
        "pairs": figures.measure_pairs(member),
        "subjects": experts.list_subjects(access.project),
    }
    return render(request, "quality/expert.html", context)


@project_view(Role.ADMIN, "POST")
def change_expert(request: HttpRequest, access: Access, username: str, action: str) -> HttpResponse:
    member = experts.find_expert(access.project, username)
    if action == "pause":
        experts.pause_expert(member)
        messages.success(request, f"{member} gets no more cases. Their answers still count.")
    elif action == "resume":
        experts.resume_expert(member)
        messages.success(request, f"{member} gets cases again.")
    elif action == "requeue":
        messages.success(request, f"Seats that go to other experts: {experts.requeue_seats(member):,}.")
    else:
        experts.set_subjects(member, request.POST.getlist("subjects"))
        messages.success(request, f"{member} gets cases of {', '.join(member.subjects) or 'every subject'}.")
    return redirect("expert", access.project.slug, username)


@project_view(Role.ADMIN)
def timesheet(request: HttpRequest, access: Access) -> HttpResponse:
    last_month = {"start": (timezone.localdate() - timedelta(days=30)).isoformat()}
    form, days = PeriodForm(last_month | request.GET.dict()), []
    if form.is_valid():
        with refusals_on(form):
            days = timesheets.list_days(access.project, **form.cleaned_data)
    if "csv" in request.GET and not form.errors:
        disposition = f'attachment; filename="{access.project.slug}-timesheet.csv"'
        headers = {"Content-Disposition": disposition}
        return HttpResponse(timesheets.encode_days(days), "text/csv; charset=utf-8", headers=headers)
    context = {
        "tab": "timesheet",
        "form": form,
        "page": paginate(request, days),
        "seconds": sum(day.seconds for day in days),
    }
    return render(request, "quality/timesheet.html", context)


@project_view(Role.ADMIN, "GET", "POST")
def rules(request: HttpRequest, access: Access) -> HttpResponse:
    project = access.project
    form = RulesForm(posted(request), initial={name: getattr(project, name) for name in experts.RULES})
    if form.is_valid():
        experts.set_rules(project, **form.cleaned_data)
        messages.success(request, "The rules are saved.")
        return redirect("rules", project.slug)
    context = {"tab": "rules", "form": form, "gold": list_labels(project, gold=True).count()}
    context["page"] = paginate(request, list_reports(project))
    return render(request, "quality/rules.html", context)


urlpatterns = [
    path(f"{P}quality/", quality, name="quality"),
    path(f"{P}quality/timesheet/", timesheet, name="timesheet"),
    path(f"{P}quality/rules/", rules, name="rules"),
    path(f"{P}quality/experts/<str:username>/", expert, name="expert"),
    *(
        path(
            f"{P}quality/experts/<str:username>/{action}/",
            change_expert,
            {"action": action},
            f"{action}-expert",
        )
        for action in ("pause", "resume", "requeue", "route")
    ),
]
