from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse

from annotator.domain.access import Access
from annotator.domain.people import accounts, invitations, people
from annotator.models.people import Role
from annotator.views.base import P, choice_filter, paginate, project_view, read_filters, refusals_on


class MemberForm(forms.Form):
    username = forms.CharField(help_text="Someone who already has an account on this site.")
    role = forms.ChoiceField(choices=Role.choices)


class InvitationForm(forms.Form):
    note = forms.CharField(
        label="Who is it for?",
        max_length=200,
        required=False,
        help_text="A note for you. Each link lets one person in.",
    )
    role = forms.ChoiceField(choices=Role.choices)


class MemberFilters(forms.Form):
    q = forms.CharField(label="Name", required=False, widget=forms.SearchInput)
    role = choice_filter(Role.choices)


@project_view(Role.ADMIN, "GET", "POST")
def members(request: HttpRequest, access: Access) -> HttpResponse:
    project, link = access.project, None
    adding = MemberForm(request.POST if "add" in request.POST else None)
    inviting = InvitationForm(request.POST if "invite" in request.POST else None, auto_id="invite_%s")
    if adding.is_valid():
        with refusals_on(adding):
            user = accounts.find_user(adding.cleaned_data["username"])
            member = people.add_member(project, user, adding.cleaned_data["role"])
            messages.success(request, f"{user} now has the {member.role} role.")
            return redirect("project" if user == access.user else "people", project.slug)
    if inviting.is_valid():
        _, secret = invitations.invite(project, **inviting.cleaned_data)
        link = request.build_absolute_uri(reverse("join", args=[secret]))
    filters, invited = (
        MemberFilters(request.GET, auto_id="filter_%s"),
        request.GET.get("show") == "invitations",
    )
    waiting = invitations.open_invitations().filter(project=project).order_by("-pk")
    context = {
        "page": paginate(
            request, waiting if invited else people.list_members(project, **read_filters(filters))
        ),
        "filters": filters,
        "invited": invited,
        "waiting": waiting.count(),
        "roles": Role.choices,
        "adding": adding,
        "inviting": inviting,
        "link": link,
    }
    return render(request, "people/members.html", context)


@project_view(Role.ADMIN, "POST")
def remove_member(request: HttpRequest, access: Access, username: str) -> HttpResponse:
    people.remove_member(people.find_member(access.project, username))
    messages.success(request, f"{username} was removed. Their answers stay.")
    return redirect("home") if username == access.user.username else redirect("people", access.project.slug)


@project_view(Role.ADMIN, "POST")
def withdraw_invitation(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    invitations.withdraw_invitation(access.project, id)
    messages.success(request, "The link no longer works.")
    return redirect(reverse("people", args=[access.project.slug], query={"show": "invitations"}))


urlpatterns = [
    path(f"{P}people/", members, name="people"),
    path(f"{P}people/<str:username>/remove/", remove_member, name="remove-member"),
    path(f"{P}invitations/<int:id>/withdraw/", withdraw_invitation, name="withdraw-invitation"),
]
