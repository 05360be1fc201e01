package source

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/consort-fl/consort/internal/fault"
)

const mostRedirects = 10

func (s *Settings) findOnWeb(ctx context.Context, target string) ([]*File, error) {
	transport, err := s.HTTPS.transport()
	if err != nil {
		return nil, err
	}
	client := webClient{transport, s.HTTPS.TokenFiles}
	var file *File
	err = whileFinding(ctx, func() (err error) {
		file, err = probe(ctx, Redacted(target), func(ctx context.Context, byteRange string) (*http.Response, error) {
			return client.get(ctx, target, byteRange)
		})
		return err
	})
	if errors.Is(err, fs.ErrNotExist) && strings.Contains(target, "*") {
		return nil, fault.Input("%w; a web server cannot match a pattern, so list the files", err)
	} else if err != nil {
		return nil, err
	}
	return []*File{file}, nil
}

// webClient follows redirects itself, so that each request carries only what is meant for its own host.
type webClient struct {
	transport  *http.Transport
	tokenFiles map[string]string
}

func (c webClient) get(ctx context.Context, target, byteRange string) (*http.Response, error) {
	for range 1 + mostRedirects {
		request, err := newGet(ctx, target, byteRange)
		if err != nil {
			return nil, err
		}
		if !isPrivate(request.URL) {
			return nil, fault.Input("plain http is only for this machine's own address; use https")
		}
		request.Header.Set("Accept-Encoding", "identity")
		if err := c.authorize(request); err != nil {
			return nil, err
		}
		response, err := c.transport.RoundTrip(request)
		if err != nil {
			return nil, lostContact(err)
		}
		if isContent(response) {
			return response, nil
		}
		release(response)
		next, err := response.Location()
		if status := response.StatusCode; status/100 != 3 || err != nil {
			return nil, refusal(status, statusText(status), "the URL, and the token in storage.https.token_files")
		}
		if next.Scheme != "https" && next.Scheme != request.URL.Scheme {
			return nil, fault.Input("the server redirects to an address that is not https; ask its operator for one that is")
		}
		target = next.String()
	}
	return nil, fault.Input("the server redirects more than %d times; check the URL", mostRedirects)
}

// authorize reads the token each time, since it may be renewed during a long read.
func (c webClient) authorize(request *http.Request) error {
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
		return nil
	}
	for host, path := range c.tokenFiles {
		if origin(&url.URL{Scheme: "https", Host: host}) == origin(request.URL) {
			token, err := readSecret("the file in storage.https.token_files", path)
			request.Header.Set("Authorization", "Bearer "+token)
			return err
		}
	}
	return nil
}

// origin is a URL's host and port.
func origin(u *url.URL) [2]string {
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	return [2]string{strings.ToLower(u.Hostname()), port}
}
