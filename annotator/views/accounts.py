"""Signing in, joining by link, and one's own password and tokens."""

from axes.utils import reset as unlock
from django import forms
from django.contrib import auth, messages
from django.contrib.auth import views as auth_views
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import SetPasswordForm, UserCreationForm
from django.contrib.auth.models import User
from django.contrib.messages.views import SuccessMessageMixin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from annotator.domain.people import accounts, invitations, passwords
from annotator.models.people import Token
from annotator.views.base import paginate, posted, signed_in

PASSWORD_BACKEND = "django.contrib.auth.backends.ModelBackend"
FORM_METHODS = ["get", "head", "post"]


class JoinForm(UserCreationForm):
    class Meta:
        model = User
        fields = ("username", "email")
        help_texts = {"username": "", "email": "Optional. For notices, and to reset your password."}


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="What will use it.")
    scope = forms.ChoiceField(choices=Token.Scope.choices)


class ForgotForm(forms.Form):
    email = forms.EmailField(max_length=254)


class EmailForm(forms.Form):
    email = forms.EmailField(
        max_length=254,
        required=False,
        help_text="For notices, and to reset your password. Clear it for neither.",
    )
    password = forms.CharField(
        label="Your password", strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"})
    )


class PasswordView(SuccessMessageMixin, auth_views.PasswordChangeView):
    template_name, http_method_names = "accounts/password.html", FORM_METHODS
    success_url, success_message = reverse_lazy("tokens"), "Your password was changed."


class ResetView(auth_views.PasswordResetConfirmView):
    template_name = "accounts/reset.html"
    post_reset_login, post_reset_login_backend = True, PASSWORD_BACKEND
    success_url = reverse_lazy("home")

    def get_user(self, uidb64: str) -> User | None:
        user = super().get_user(uidb64)
        return user if user and user.is_active else None

    def form_valid(self, form: "SetPasswordForm[User]") -> HttpResponse:
        unlock(username=form.user.username)
        return super().form_valid(form)


@require_http_methods(["GET", "POST"])
def forgot(request: HttpRequest) -> HttpResponse:
    form = ForgotForm(posted(request)) if passwords.can_email_links() else None
    if form and form.is_valid():
        passwords.email_reset_link(form.cleaned_data["email"])
        messages.success(request, "If an account has that address, a link is on its way.")
        return redirect("login")
    return render(request, "accounts/forgot.html", {"form": form})


@login_required
@require_http_methods(["GET", "POST"])
def change_email(request: HttpRequest) -> HttpResponse:
    """It asks for the password, since whoever sets the address can reset that."""
    user = signed_in(request)
    form = EmailForm(posted(request), initial={"email": user.email})
    if form.is_valid():
        if auth.authenticate(request, username=user.username, password=form.cleaned_data["password"]):
            user.email = form.cleaned_data["email"]
            user.save(update_fields=["email"])
            messages.success(
                request, "Your address was saved." if user.email else "Your address was removed."
            )
            return redirect("tokens")
        form.add_error("password", "That is not your password.")
    return render(request, "accounts/email.html", {"form": form})


@never_cache
@require_http_methods(["GET", "POST"])
def join(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = invitations.find_invitation(secret)
    form = JoinForm(posted(request))
    if request.method == "POST" and request.user.is_authenticated:
        invitations.accept_invitation(invitation, signed_in(request))
    elif form.is_valid():
        invitations.accept_invitation(invitation, user := form.save(commit=False))
        auth.login(request, user, PASSWORD_BACKEND)
    else:
        return render(request, "accounts/join.html", {"invitation": invitation, "form": form})
    return redirect("project", invitation.project.slug) if invitation.project else redirect("home")


@never_cache
@login_required
@require_http_methods(["GET", "POST"])
def tokens(request: HttpRequest) -> HttpResponse:
    user, form, secret = signed_in(request), TokenForm(posted(request)), None
    if form.is_valid():
        _, secret = accounts.create_token(user, **form.cleaned_data)
        form = TokenForm()
    page = paginate(request, user.tokens.order_by("-pk"))
    return render(request, "accounts/tokens.html", {"form": form, "secret": secret, "page": page})


@login_required
@require_POST
def revoke_token(request: HttpRequest, id: int) -> HttpResponse:
    accounts.revoke_token(signed_in(request), id)
    return redirect("tokens")


urlpatterns = [
    path(
        "sign-in/",
        auth_views.LoginView.as_view(template_name="accounts/sign_in.html", http_method_names=FORM_METHODS),
        name="login",
    ),
    path("sign-out/", auth_views.LogoutView.as_view(), name="logout"),
    path("join/<str:secret>/", join, name="join"),
    path("account/password/", PasswordView.as_view(), name="password"),
    path("forgot/", forgot, name="forgot"),
    path("reset/<uidb64>/<token>/", require_http_methods(["GET", "POST"])(ResetView.as_view()), name="reset"),
    path("account/email/", change_email, name="email"),
    path("account/tokens/", tokens, name="tokens"),
    path("account/tokens/<int:id>/revoke/", revoke_token, name="revoke-token"),
]
