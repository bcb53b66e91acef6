from django.contrib.auth.models import User
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import View
from annotator.domain.access import require_site_admin
from annotator.domain.people import accounts
from annotator.models.people import Token


class TokenSerializer(serializers.ModelSerializer[Token]):
    token = serializers.CharField(read_only=True, required=False, help_text="Given once, when it is made.")

    class Meta:
        model = Token
        fields = ("id", "name", "scope", "created_at", "token")


class Tokens(View):
    @extend_schema(responses=TokenSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.page(self.user.tokens.all(), TokenSerializer)

    @extend_schema(request=TokenSerializer, responses={201: TokenSerializer})
    def post(self, request: Request) -> Response:
        token, secret = accounts.create_token(self.user, **self.parse(TokenSerializer))
        return Response({**TokenSerializer(token).data, "token": secret}, status=201)


class TokenDetail(View):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: int) -> Response:
        accounts.revoke_token(self.user, id)
        return Response(status=204)


class UserSerializer(serializers.ModelSerializer[User]):
    active = serializers.BooleanField(source="is_active", required=False)
    site_admin = serializers.BooleanField(source="is_superuser", required=False)

    class Meta:
        model = User
        fields = ("username", "email", "active", "site_admin", "last_login")
        read_only_fields = ("username", "email", "last_login")


class Users(View):
    @extend_schema(responses=UserSerializer(many=True))
    def get(self, request: Request) -> Response:
        require_site_admin(self.user, "manage accounts")
        return self.page(User.objects.all(), UserSerializer)


class UserDetail(View):
    @extend_schema(request=UserSerializer, responses=UserSerializer)
    def patch(self, request: Request, username: str) -> Response:
        """A deactivated user's tokens are revoked. Their answers stay."""
        require_site_admin(self.user, "manage accounts")
        accounts.change_user(user := accounts.find_user(username), by=self.user, **self.parse(UserSerializer))
        return Response(UserSerializer(user).data)


urlpatterns = [
    path("tokens/", Tokens.as_view()),
    path("tokens/<int:id>/", TokenDetail.as_view()),
    path("users/", Users.as_view()),
    path("users/<str:username>/", UserDetail.as_view()),
]
