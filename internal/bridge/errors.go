package bridge

import (
	"context"
	"errors"
	"slices"

	"github.com/consort-fl/consort/client"
	"github.com/consort-fl/consort/internal/remote"
)

// kinds names each of the client's errors.
var kinds = map[string]error{
	"not_found": client.ErrNotFound, "name_taken": client.ErrNameTaken, "already_member": client.ErrAlreadyMember,
	"not_member": client.ErrNotMember, "expelled": client.ErrExpelled, "not_owner": client.ErrNotOwner,
	"no_members": client.ErrNoMembers, "stopped": client.ErrStopped, "id_reused": client.ErrIDReused, "no_model": client.ErrNoModel,
	"timeout": client.ErrTimedOut, "forked": client.ErrForked, "damaged": client.ErrDamaged, "denied": client.ErrDenied,
	"invalid": client.ErrInput, "unreachable": client.ErrUnreachable, "untrusted": client.ErrUntrusted,
}

// kindsOf says which of those an error is. With none, the work has failed.
func kindsOf(err error) []string {
	found := []string{}
	for name, kind := range kinds {
		if errors.Is(err, kind) {
			found = append(found, name)
		}
	}
	if slices.Sort(found); len(found) > 0 {
		return found
	}
	// A command's error has not passed through the client.
	if found = append(found, remote.KindsOf(err)...); len(found) == 0 && errors.Is(err, context.DeadlineExceeded) {
		return []string{"timeout"}
	}
	return found
}
