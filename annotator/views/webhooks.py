from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from annotator.domain.access import Access, require_site_admin
from annotator.domain.jobs import webhooks
from annotator.models.notices import Webhook
from annotator.models.people import Role
from annotator.views.base import P, paginate, posted, project_view, refusals_on


class WebhookForm(forms.Form):
    url = forms.CharField(label="Address", max_length=2000, help_text="It gets a signed POST for each event.")
    events = forms.MultipleChoiceField(
        label="Tell it when",
        choices=Webhook.Event.choices,
        initial=Webhook.Event.values,
        widget=forms.CheckboxSelectMultiple,
    )


@project_view(Role.ADMIN, "GET", "POST")
def webhook_list(request: HttpRequest, access: Access) -> HttpResponse:
    project, form, added = access.project, WebhookForm(posted(request)), None
    if form.is_bound:
        require_site_admin(access.user, "add a webhook")
    if form.is_valid():
        with refusals_on(form):
            added, form = webhooks.add_webhook(project, **form.cleaned_data), WebhookForm()
    context = {
        "form": form,
        "added": added,
        "webhooks": project.webhooks.order_by("pk"),
        "page": paginate(request, webhooks.list_deliveries(project), 10),
        "sends_email": settings.SENDS_EMAIL,
        "unreachable": project.members.filter(role=Role.EXPERT, active=True, user__email="").count(),
    }
    return render(request, "projects/webhooks.html", context)


@project_view(Role.ADMIN, "POST")
def ping(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    require_site_admin(access.user, "test a webhook")
    return redirect(webhooks.ping_webhook(webhooks.find_webhook(access.project, id)))


@project_view(Role.ADMIN, "POST")
def remove(request: HttpRequest, access: Access, id: int) -> HttpResponse:
    require_site_admin(access.user, "remove a webhook")
    webhooks.remove_webhook(webhooks.find_webhook(access.project, id))
    messages.success(request, "The webhook is removed.")
    return redirect("webhooks", access.project.slug)


urlpatterns = [
    path(f"{P}settings/webhooks/", webhook_list, name="webhooks"),
    path(f"{P}settings/webhooks/<int:id>/test/", ping, name="test-webhook"),
    path(f"{P}settings/webhooks/<int:id>/remove/", remove, name="remove-webhook"),
]
