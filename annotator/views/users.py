"""The site admin's list of everyone who has an account."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.db.models import Prefetch
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from annotator.domain.access import require_site_admin
from annotator.domain.errors import Refused
from annotator.domain.people import accounts, passwords
from annotator.models.people import Member
from annotator.views.base import paginate, signed_in

CHANGES = {
    "activate": ({"is_active": True}, "can sign in again"),
    "deactivate": ({"is_active": False}, "is deactivated. Their answers stay"),
    "promote": ({"is_superuser": True}, "is now a site admin"),
    "demote": ({"is_superuser": False}, "is no longer a site admin"),
}


@never_cache
@login_required
@require_http_methods(["GET", "POST"])
def users(request: HttpRequest) -> HttpResponse:
    require_site_admin(signed_in(request), "manage accounts")
    reset = {}
    if request.method == "POST":
        user, action = accounts.find_user(request.POST.get("username", "")), request.POST.get("action")
        if action == "reset":
            reset = {"for": user, "link": request.build_absolute_uri(passwords.make_reset_path(user))}
        elif action in CHANGES:
            flags, outcome = CHANGES[action]
            accounts.change_user(user, by=signed_in(request), **flags)
            messages.success(request, f"{user} {outcome}.")
            return redirect(request.get_full_path())
        else:
            raise Refused(f"The action is one of reset, {', '.join(CHANGES)}.")
    memberships = Prefetch("memberships", Member.objects.filter(active=True).select_related("project"))
    found = User.objects.filter(username__icontains=request.GET.get("q", "")).prefetch_related(memberships)
    return render(
        request,
        "accounts/users.html",
        {"page": paginate(request, found.order_by("username")), "reset": reset},
    )


urlpatterns = [path("users/", users, name="users")]
