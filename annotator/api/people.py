from django.urls import path, reverse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.api.base import P, ProjectView
from annotator.domain.people import accounts, invitations, people
from annotator.models.people import Invitation, Member, Role


class MemberSerializer(serializers.ModelSerializer[Member]):
    username = serializers.CharField(source="user.username")

    class Meta:
        model = Member
        fields = ("username", "role", "pseudonym", "paused", "simulated", "subjects")
        read_only_fields = ("pseudonym", "paused", "subjects")


class MemberFilterSerializer(serializers.Serializer[None]):
    q = serializers.CharField(required=False)
    role = serializers.ChoiceField(Role.choices, required=False)


class InvitationSerializer(serializers.ModelSerializer[Invitation]):
    role = serializers.ChoiceField(Role.choices, default=Role.EXPERT)
    link = serializers.URLField(read_only=True, required=False, help_text="Given once, when it is made.")

    class Meta:
        model = Invitation
        fields = ("id", "role", "note", "expires_at", "link")
        read_only_fields = ("expires_at",)


class Members(ProjectView):
    @extend_schema(parameters=[MemberFilterSerializer], responses=MemberSerializer(many=True))
    def get(self, request: Request) -> Response:
        filters = self.parse(MemberFilterSerializer, request.GET)
        return self.page(people.list_members(self.project, **filters), MemberSerializer)

    @extend_schema(request=MemberSerializer, responses={201: MemberSerializer})
    def post(self, request: Request) -> Response:
        """Add a user to the project, or change their role."""
        body = self.parse(MemberSerializer)
        user = accounts.find_user(body.pop("user")["username"])
        return Response(MemberSerializer(people.add_member(self.project, user, **body)).data, status=201)


class MemberDetail(ProjectView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, username: str) -> Response:
        people.remove_member(people.find_member(self.project, username))
        return Response(status=204)


class Invitations(ProjectView):
    @extend_schema(responses=InvitationSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.page(invitations.open_invitations().filter(project=self.project), InvitationSerializer)

    @extend_schema(request=InvitationSerializer, responses={201: InvitationSerializer})
    def post(self, request: Request) -> Response:
        invitation, secret = invitations.invite(self.project, **self.parse(InvitationSerializer))
        link = request.build_absolute_uri(reverse("join", args=[secret]))
        return Response({**InvitationSerializer(invitation).data, "link": link}, status=201)


class InvitationDetail(ProjectView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: int) -> Response:
        invitations.withdraw_invitation(self.project, id)
        return Response(status=204)


urlpatterns = [
    path(f"{P}members/", Members.as_view()),
    path(f"{P}members/<str:username>/", MemberDetail.as_view()),
    path(f"{P}invitations/", Invitations.as_view()),
    path(f"{P}invitations/<int:id>/", InvitationDetail.as_view()),
]
