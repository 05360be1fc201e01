package client

import (
	"errors"

	"github.com/consort-fl/consort/internal/remote"
)

// The errors that a call's error may match, through errors.Is. Its own text says more.
var (
	ErrNotFound      = errors.New("there is no such job or payload, or this account may not see it")
	ErrNameTaken     = errors.New("the name belongs to another job")
	ErrAlreadyMember = errors.New("the account has joined already")
	ErrNotMember     = errors.New("the account, or the one that it names, is not a member")
	ErrExpelled      = errors.New("the account was expelled") // it also matches ErrNotMember
	ErrNotOwner      = errors.New("only the job's owner may do this")
	ErrNoMembers     = errors.New("the job has no members to send to")
	ErrStopped       = errors.New("the job has stopped")
	ErrIDReused      = errors.New("the message's ID was used for another one, which stands")
	ErrNoModel       = errors.New("the job has no final model yet, or it was deleted")
	ErrTimedOut      = errors.New("no notification has come within the time-out")
	ErrForked        = errors.New("the ledger does not extend the one seen before, or the job's definition has changed")
	ErrDamaged       = errors.New("a payload, model or ledger does not match its hash or signature")
	ErrDenied        = errors.New("the account was revoked, or its role does not allow this")
	ErrInput         = errors.New("the call or the profile is wrong, or passes a limit")
	ErrUnreachable   = errors.New("the coordinator is out of reach")
	ErrUntrusted     = errors.New("the server's certificate is not the coordinator's, nor from a trusted authority")
)

// failure is a message that matches some of the errors above.
type failure struct {
	message string
	kinds   []error
}

func (f *failure) Error() string   { return f.message }
func (f *failure) Unwrap() []error { return f.kinds }

func isFork(err error) bool {
	_, forked := errors.AsType[*remote.ForkError](err)
	return forked
}

var byKind = map[string]error{
	"not_found": ErrNotFound, "name_taken": ErrNameTaken, "already_member": ErrAlreadyMember, "not_member": ErrNotMember,
	"expelled": ErrExpelled, "not_owner": ErrNotOwner, "no_members": ErrNoMembers, "stopped": ErrStopped, "id_reused": ErrIDReused,
	"no_model": ErrNoModel, "forked": ErrForked, "damaged": ErrDamaged, "denied": ErrDenied, "invalid": ErrInput,
	"unreachable": ErrUnreachable, "untrusted": ErrUntrusted,
}

// typed makes an error match the one of its kind. Those of a context, or of the caller's own reader or writer, stay as they are.
func typed(err error) error {
	var kinds []error
	for _, kind := range remote.KindsOf(err) {
		kinds = append(kinds, byKind[kind])
	}
	if kinds == nil {
		return err
	}
	return &failure{err.Error(), kinds}
}
