package coordinator

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/store"
	"github.com/consort-fl/consort/internal/wire"
)

// stalled is how long a request or a response may make no progress.
const stalled = wire.MaxWait + 20*time.Second

// gate is a mux on which no route is without its rule.
type gate struct {
	*Coordinator
	mux    *http.ServeMux
	errors *connecthttp.ErrorWriter
}

// Handle implements connecthttp.ServeMux.
func (g *gate) Handle(route string, handler http.Handler) {
	rule, ok := rules[route]
	if strings.HasSuffix(route, "/") { // says that a service has no such method
		rule = accounts
	} else if !ok {
		panic("coordinator: no rule says who may call " + route)
	}
	g.mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
		allowTime(w)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if route == healthRoute || route == aliveRoute { // a busy replica must not pass for a dead one
			handler.ServeHTTP(w, r)
			return
		}
		ctx := r.Context()
		unload, err := g.admitLoad(route)
		defer unload()
		if err == nil {
			var leave func()
			ctx, leave, err = g.admit(r, route, rule)
			defer leave()
		}
		if seconds := retryAfter(err); seconds != "" {
			w.Header().Set("Retry-After", seconds)
		} else if err == nil && r.ContentLength > rule.maxBytes {
			err = connect.Errorf(connect.CodeResourceExhausted, "the request has %d bytes, past this route's limit of %d", r.ContentLength, rule.maxBytes)
		}
		if err != nil {
			g.refuse(w, r, err)
			return
		}
		if r.Header.Get(forwardedHeader) != "" {
			ctx = context.WithValue(ctx, forwardedKey{}, true)
		}
		r = r.WithContext(ctx)
		r.Body = http.MaxBytesReader(w, r.Body, rule.maxBytes)
		handler.ServeHTTP(w, r)
	})
}

func allowTime(w http.ResponseWriter) { wire.Allow(w, stalled) }

func (g *gate) refuse(w http.ResponseWriter, r *http.Request, err error) {
	if err != nil {
		_ = g.errors.Write(w, r, g.refusal(r.Context(), r.Pattern, err)) // a caller that has gone needs no answer
	}
}

var errNotSignedIn = connect.NewError(connect.CodeUnauthenticated, `the call needs a current token in "Authorization: Bearer TOKEN"; "consort account token" prints one`)

type (
	callerKey  struct{}
	addressKey struct{}
)

// addressIn returns where the call of a stranger comes from.
func addressIn(ctx context.Context) string { return ctx.Value(addressKey{}).(string) }

// callerOf returns the account that makes a call.
func callerOf(ctx context.Context) *store.Account { return ctx.Value(callerKey{}).(*store.Account) }

// admit checks a call against its rule. The caller must call leave, also after an error.
func (g *gate) admit(r *http.Request, route string, rule rule) (ctx context.Context, leave func(), err error) {
	ctx, leave = r.Context(), func() {}
	_, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	token, signedIn := g.unseal(tokenClaim, bearer)
	if bearer == "" && slices.Contains(browserRoutes, route) {
		if token, signedIn, err = g.sessionOf(r); err != nil {
			return ctx, leave, err
		}
	}
	if rule.roles == nil || !signedIn {
		if ctx = context.WithValue(ctx, addressKey{}, g.addressOf(r)); !g.callers.admitStranger(addressIn(ctx)) {
			err = errTooFast
		} else if rule.roles != nil {
			err = errNotSignedIn
		}
		return ctx, leave, err
	}
	// The call is noted before the account is read, so a revocation either shows there or cuts it off.
	noted, end, ok := g.callers.admit(ctx, token.Subject)
	if !ok {
		return ctx, leave, errTooFast
	}
	account, err := g.store.Account(ctx, token.Subject)
	switch {
	case err != nil && !errors.Is(err, store.ErrNotFound):
	case err != nil || account.State != store.Active || identity.Fingerprint(account.Key) != token.Key:
		err = errNotSignedIn
	case !slices.Contains(rule.roles, account.Role):
		err = connect.Errorf(connect.CodePermissionDenied, "the account %s has the role %s, and this needs %s; use another profile",
			account.Name, account.Role, strings.Join(rule.roles, " or "))
	}
	return context.WithValue(noted, callerKey{}, account), end, err
}

// addressOf returns where a call comes from. Only the last hop that a proxy names is its own word.
func (c *Coordinator) addressOf(r *http.Request) string {
	if hops := r.Header.Values("X-Forwarded-For"); c.BehindProxy && hops != nil {
		last := hops[len(hops)-1]
		if ip := net.ParseIP(strings.TrimSpace(last[strings.LastIndexByte(last, ',')+1:])); ip != nil {
			return ip.String()
		}
	}
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}
