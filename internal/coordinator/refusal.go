package coordinator

import (
	"context"
	"errors"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectproto"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/wire"
)

// refusal turns a handler's error into what its caller is told.
func (c *Coordinator) refusal(ctx context.Context, route string, err error) error {
	_, isWorded := errors.AsType[*connect.Error](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return connect.NewError(connect.CodeUnavailable, "the coordinator has ended the call, perhaps to restart; try again")
	case isWorded:
	case errors.Is(err, fault.ErrInput):
		err = connect.NewError(connect.CodeInvalidArgument, err.Error())
	default:
		c.complaints.Do(func() { c.Log.Error("the storage has failed", "route", route, "cause", err) })
		return connect.NewError(connect.CodeUnavailable, c.storageTrouble(err))
	}
	c.Log.Debug("refused a call", "route", route, "code", connect.CodeOf(err).String())
	return err
}

// refuse words an error, with a reason by which a program can tell it from others.
func refuse(code connect.Code, reason, format string, args ...any) error {
	detail, _ := connectproto.NewErrorDetail(&wire.Refusal{Reason: reason}) // a constant cannot fail
	return connect.Errorf(code, format, args...).WithDetail(detail)
}
