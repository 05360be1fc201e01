package coordinator

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/store"
	"github.com/consort-fl/consort/internal/wire"
)

// How long an invitation is good for.
const (
	DefaultInvitationLifetime = 7 * 24 * time.Hour
	maxInvitationLifetime     = 90 * 24 * time.Hour
)

type accountService struct{ *Coordinator }

func (s accountService) Invite(ctx context.Context, request *wire.InviteRequest) (*wire.InviteResponse, error) {
	invitation := &identity.Invitation{Address: s.address, Name: request.Name, Role: cmp.Or(request.Role, identity.Site), Secret: rand.Text()}
	if err := identity.CheckName("an account", invitation.Name); err != nil {
		return nil, err
	}
	if !slices.Contains(identity.Roles, invitation.Role) {
		return nil, fault.Input("unknown role %s; %s", fault.Quote(invitation.Role), fault.Suggest(invitation.Role, identity.Roles))
	}
	lifetime := DefaultInvitationLifetime
	if request.Lifetime != nil {
		lifetime = request.Lifetime.AsDuration()
	}
	if lifetime <= 0 || lifetime > maxInvitationLifetime {
		return nil, fault.Input("an invitation's lifetime must be above 0 and at most 90 days; choose another --expires")
	}
	account := &store.Account{
		Name: invitation.Name, Role: invitation.Role,
		Invitation: identity.SecretHash(invitation.Secret), InvitedBy: callerOf(ctx).Name, Expires: s.Now().Add(lifetime),
	}
	err := s.store.Invite(ctx, account)
	if errors.Is(err, store.ErrTaken) {
		return nil, connect.Errorf(connect.CodeAlreadyExists, "the name %s is taken; choose another or, if its key is lost, "+
			`run "consort account revoke" and invite it again with the same spelling and role`, fault.Quote(account.Name))
	}
	if err != nil {
		return nil, err
	}
	s.Log.Info("invited", "name", account.Name, "role", account.Role, "by", account.InvitedBy)
	return &wire.InviteResponse{Invitation: invitation.Encode(), Expires: timestamppb.New(account.Expires)}, nil
}

func (s accountService) Enrol(ctx context.Context, request *wire.EnrolRequest) (*wire.EnrolResponse, error) {
	if len(request.PublicKey) != ed25519.PublicKeySize {
		return nil, fault.Input("public_key must be the %d bytes of an Ed25519 key", ed25519.PublicKeySize)
	}
	account, err := s.store.Enrol(ctx, identity.SecretHash(request.Secret), request.PublicKey, s.Now())
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, fault.Input("the coordinator does not know this invitation: it was replaced or revoked; ask for a new one")
	case errors.Is(err, store.ErrExpired):
		return nil, fault.Input("the invitation has expired; ask for a new one")
	case errors.Is(err, store.ErrUsed):
		s.Log.Warn("an invitation was shown a second time, with another key")
		return nil, fault.Input("the invitation has been used, and works only once; if that was not you, have the admin revoke the account")
	case err != nil:
		return nil, err
	}
	s.callers.excuse(addressIn(ctx), 1)
	s.Log.Info("enrolled", "name", account.Name, "role", account.Role, "key", identity.Fingerprint(account.Key))
	return &wire.EnrolResponse{Name: account.Name, Role: account.Role}, nil
}

func (s accountService) Challenge(context.Context, *wire.ChallengeRequest) (*wire.ChallengeResponse, error) {
	return &wire.ChallengeResponse{Challenge: s.seal(claim{Kind: challengeClaim, Subject: rand.Text()}, challengeLifetime)}, nil
}

func (s accountService) SignIn(ctx context.Context, request *wire.SignInRequest) (*wire.SignInResponse, error) {
	if _, ok := s.unseal(challengeClaim, request.Challenge); !ok {
		return nil, connect.NewError(connect.CodeUnavailable, "the challenge is not a current one; ask for another")
	}
	account, err := s.store.Account(ctx, request.Name)
	switch {
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return nil, err
	case err != nil || account.Key == nil || !ed25519.Verify(account.Key, wire.SignInText(request.Name, request.Challenge), request.Signature):
		return nil, connect.Errorf(connect.CodePermissionDenied, "the coordinator knows no account %s with this key; ask its admin for a new invitation", fault.Quote(request.Name))
	case account.State != store.Active:
		return nil, connect.Errorf(connect.CodePermissionDenied, "the account %s was revoked; ask the coordinator's admin for a new invitation", account.Name)
	}
	s.callers.excuse(addressIn(ctx), 2) // with its Challenge
	return &wire.SignInResponse{Token: s.tokenFor(account), Now: timestamppb.New(s.Now())}, nil
}

func (s accountService) Revoke(ctx context.Context, request *wire.RevokeRequest) (*wire.RevokeResponse, error) {
	by := callerOf(ctx).Name
	if request.Name == by {
		return nil, fault.Input("an admin cannot revoke their own account; have another admin do it")
	}
	var cancelled []string
	err := s.amendEach(ctx, func(each func(store.Amendment) error) error { return s.store.Revoke(ctx, request.Name, each) }, func(a *amendment) error {
		if a.job.Owner != request.Name {
			return a.dismiss(request.Name, by, "its account was revoked")
		}
		if !wire.UnderWay(a.job.State) {
			return nil
		}
		cancelled = append(cancelled, a.job.ID)
		return a.setState(wire.Cancelled, by, "its owner's account was revoked")
	})
	if errors.Is(err, store.ErrNotFound) {
		return nil, connect.Errorf(connect.CodeNotFound, `there is no account %s; "consort account list" shows them`, fault.Quote(request.Name))
	}
	if err != nil {
		return nil, err
	}
	s.tellAll(revocationOf, request.Name)
	s.Log.Info("revoked", "name", request.Name, "by", by)
	for _, id := range cancelled {
		s.stopDriver(id)
		s.ended(ctx, id)
	}
	s.tellAll(anyAccount, "")
	return &wire.RevokeResponse{CancelledJobs: cancelled}, nil
}

func (s accountService) ListAccounts(ctx context.Context, _ *wire.ListAccountsRequest) (*wire.ListAccountsResponse, error) {
	accounts, err := s.store.Accounts(ctx)
	if err != nil {
		return nil, err
	}
	offers, err := s.store.Offers(ctx)
	dataOf := map[string][]string{}
	for _, data := range slices.Sorted(maps.Keys(offers)) {
		for _, site := range offers[data] {
			dataOf[site] = append(dataOf[site], data)
		}
	}
	response := &wire.ListAccountsResponse{}
	for _, a := range accounts {
		shown := &wire.Account{Name: a.Name, Role: a.Role, State: a.State, Version: a.Version, Data: dataOf[a.Name]}
		if a.State == store.Active {
			shown.KeyFingerprint = identity.Fingerprint(a.Key)
		} else if a.State == store.Invited && s.Now().After(a.Expires) {
			shown.State = "expired"
		}
		if online, seen := s.presenceOf(a.Name, a.Seen); (a.Role == identity.Site || a.Role == identity.Shard) && !seen.IsZero() {
			shown.Online, shown.LastSeen = online && a.State == store.Active, timestamppb.New(seen)
		}
		response.Accounts = append(response.Accounts, shown)
	}
	return response, err
}

// presenceOf adds what the store remembers of a site to what this process has heard.
func (c *Coordinator) presenceOf(site string, stored time.Time) (online bool, seen time.Time) {
	online, heard := c.callers.presence(site)
	if heard.IsZero() {
		return false, stored
	}
	return online, c.Now().Add(-time.Since(heard))
}

func (s accountService) ListData(ctx context.Context, _ *wire.ListDataRequest) (*wire.ListDataResponse, error) {
	offers, err := s.store.Offers(ctx)
	response := &wire.ListDataResponse{}
	for _, name := range slices.Sorted(maps.Keys(offers)) {
		offline := slices.DeleteFunc(slices.Clone(offers[name]), func(site string) bool {
			online, _ := s.callers.presence(site)
			return online
		})
		response.Data = append(response.Data, &wire.DataSet{Name: name, Sites: offers[name], Offline: offline})
	}
	return response, err
}
