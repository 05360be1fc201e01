package remote

import (
	"errors"

	"connectrpc.com/connect/v2"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/wire"
)

var refusalKinds = map[string][]string{
	wire.NameTaken: {"name_taken"}, wire.AlreadyMember: {"already_member"}, wire.NotMember: {"not_member"}, wire.NotOwner: {"not_owner"},
	wire.WasExpelled: {"expelled", "not_member"}, wire.NoMembers: {"no_members"}, wire.HasStopped: {"stopped"},
	wire.CallReused: {"id_reused"}, wire.NoModel: {"no_model"},
}

// KindsOf names, in order, the kinds by which the Go and Python clients tell a call's error from others. It may have none.
func KindsOf(err error) []string {
	_, forked := errors.AsType[*ForkError](err)
	_, flawed := errors.AsType[*ledger.Flaw](err)
	switch refused, answered := errors.AsType[*Error](err); {
	case answered && refusalKinds[refused.Reason()] != nil:
		return refusalKinds[refused.Reason()]
	case answered && refused.IsPassing():
		return []string{"unreachable"}
	case answered && refused.IsUntrusted():
		return []string{"untrusted"}
	case forked:
		return []string{"forked"}
	case flawed, errors.Is(err, ErrDamaged):
		return []string{"damaged"}
	case HasCode(err, connect.CodeNotFound):
		return []string{"not_found"}
	case HasCode(err, connect.CodePermissionDenied):
		return []string{"denied"}
	case errors.Is(err, fault.ErrInput), HasCode(err, connect.CodeResourceExhausted):
		return []string{"invalid"}
	}
	return nil
}
