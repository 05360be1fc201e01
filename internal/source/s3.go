package source

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7/pkg/s3utils"
	"github.com/minio/minio-go/v7/pkg/signer"

	"github.com/consort-fl/consort/internal/fault"
)

// bucket takes only signing from the S3 library, so that reads share their ranges, retries and wording with https.
type bucket struct {
	name      string
	endpoint  *url.URL // nil for AWS
	region    string   // settled before Find returns
	keys      keySource
	transport *http.Transport
}

func parseEndpoint(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Scheme != "https" && u.Scheme != "http":
		return nil, errors.New("is not the URL of a server; write it as in https://HOST:PORT, with no key or query")
	case !isPrivate(u):
		return nil, errors.New("is plain http, which is only for this machine's own address; use https")
	}
	return u, nil
}

func isRegion(text string) bool { return madeOf(text, letters+digits+"-_") }

func (s *Settings) findInS3(ctx context.Context, a address) (files []*File, err error) {
	b := &bucket{
		name:   a.host,
		region: cmp.Or(s.S3.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), "us-east-1"),
		keys:   s.S3.keys,
	}
	if s3utils.CheckValidBucketName(b.name) != nil || strings.Contains(b.name, ":") {
		return nil, fault.Input("the URL names no valid bucket; write s3://BUCKET/KEY, and put the server in storage.s3.endpoint or AWS_ENDPOINT_URL")
	}
	if !isRegion(b.region) {
		return nil, fault.Input("AWS_REGION is not the name of a region; write it as in eu-west-1")
	}
	if endpoint := cmp.Or(s.S3.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")); endpoint != "" {
		if b.endpoint, err = parseEndpoint(endpoint); err != nil {
			return nil, fault.Input("the S3 endpoint %w", err)
		}
	}
	if b.transport, err = s.HTTPS.transport(); err != nil {
		return nil, err
	}
	return expand(ctx, b, strings.TrimPrefix(a.path, "/"))
}

func (b *bucket) url(key string, query url.Values) string {
	root := "https://s3." + b.region + ".amazonaws.com"
	if strings.HasPrefix(b.region, "cn-") {
		root += ".cn"
	}
	switch {
	case b.endpoint != nil:
		root = strings.TrimSuffix(b.endpoint.String(), "/") + "/" + b.name
	case madeOf(b.name, letters[:26]+digits+"-"): // a name with dots is outside AWS's certificate
		root = strings.Replace(root, "://", "://"+b.name+".", 1)
	default:
		root += "/" + b.name
	}
	return strings.TrimSuffix(root+"/"+s3utils.EncodePath(key)+"?"+s3utils.QueryEncode(query), "?")
}

func (b *bucket) get(ctx context.Context, target, byteRange string) (*http.Response, error) {
	request, err := newGet(ctx, target, byteRange)
	if err != nil {
		return nil, err
	}
	key, err := b.keys(ctx)
	if err != nil {
		return nil, err
	}
	const hashOfNothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	request.Header.Set("X-Amz-Content-Sha256", hashOfNothing)
	request = signer.SignV4(*request, key.id, key.secret, key.token, b.region)
	request.Header.Set("Accept-Encoding", "identity") // unsigned, since proxies change it
	response, err := b.transport.RoundTrip(request)
	if err != nil {
		return nil, lostContact(err)
	}
	if isContent(response) {
		return response, nil
	}
	defer release(response)
	return nil, parseS3Error(response, key.id == "")
}

// s3Error is a refusal, with what the server said beside its status.
type s3Error struct {
	error
	code, region string
}

func (e *s3Error) Unwrap() error { return e.error }

func parseS3Error(response *http.Response, anonymous bool) error {
	var said struct{ Code, Region string }
	_ = xml.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&said) // the status will do
	status, reason := response.StatusCode, statusText(response.StatusCode)
	if madeOf(said.Code, letters) && len(said.Code) <= 64 {
		reason = fmt.Sprintf("HTTP %d %s", status, said.Code)
	}
	advice := "the S3 key, its permissions and the path"
	switch {
	case anonymous:
		advice = "the path, and give a key in storage.s3.credentials_file or AWS_ACCESS_KEY_ID, since none was found"
	case said.Code == "RequestTimeTooSkewed":
		advice = "this machine's clock"
	case said.Code == "ExpiredToken", said.Code == "InvalidToken":
		status, advice = http.StatusForbidden, "the session token"
	}
	return &s3Error{refusal(status, reason, advice), said.Code, cmp.Or(response.Header.Get("X-Amz-Bucket-Region"), said.Region)}
}

// ask makes one of Find's requests, and moves to the bucket's region if the server names another.
func (b *bucket) ask(ctx context.Context, request func() error) error {
	err := whileFinding(ctx, request)
	if refused, ok := errors.AsType[*s3Error](err); ok && isRegion(refused.region) && refused.region != b.region {
		b.region = refused.region
		return whileFinding(ctx, request)
	}
	return err
}

func (b *bucket) getter(key string) getter {
	return func(ctx context.Context, byteRange string) (*http.Response, error) {
		return b.get(ctx, b.url(key, nil), byteRange)
	}
}

func (b *bucket) nameOf(key string) string { return "s3://" + b.name + "/" + key }

func (b *bucket) stat(ctx context.Context, key string) (file *File, err error) {
	if key == "" {
		return nil, nil
	}
	err = errMissing
	if key != asFolder(key) {
		err = b.ask(ctx, func() (err error) {
			file, err = probe(ctx, b.nameOf(key), b.getter(key))
			return err
		})
	}
	// AWS may say this of a key that does not exist. If it is meant, the glob's listing will say it again.
	if refused, ok := errors.AsType[*s3Error](err); ok && refused.code == "AccessDenied" && IsGlob(key) {
		return nil, errMissing
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	below, listErr := b.page(ctx, url.Values{"prefix": {asFolder(key)}, "max-keys": {"1"}})
	switch {
	case len(below.Contents)+len(below.CommonPrefixes) > 0:
		return nil, nil
	case listErr != nil && (key == asFolder(key) || !errors.Is(listErr, fault.ErrInput)):
		return nil, listErr
	}
	return nil, err
}

// listing is one page of ListObjectsV2.
type listing struct {
	XMLName  xml.Name `xml:"ListBucketResult"`
	Contents []struct {
		Key, ETag string
		Size      int64
	}
	CommonPrefixes        []struct{ Prefix string }
	IsTruncated           bool
	NextContinuationToken string
}

var errListing = fault.Input("the server's answer is not an S3 listing; check the S3 endpoint")

func (b *bucket) page(ctx context.Context, query url.Values) (page listing, err error) {
	query.Set("list-type", "2")
	query.Set("delimiter", "/")
	err = b.ask(ctx, func() error {
		response, err := b.get(ctx, b.url("", query), "")
		if err != nil {
			return err
		}
		defer release(response)
		content, err := io.ReadAll(io.LimitReader(response.Body, 16<<20))
		if err != nil {
			return lostContact(err)
		}
		if xml.Unmarshal(content, &page) != nil {
			return errListing
		}
		return nil
	})
	return page, err
}

func (b *bucket) list(ctx context.Context, folder string, p pattern, visit func(entry) error) error {
	query := url.Values{"prefix": {folder + p.prefix()}}
	for {
		page, err := b.page(ctx, query)
		if err != nil {
			return err
		}
		for _, e := range b.entries(page) {
			if !p.matches(strings.TrimPrefix(e.name, folder)) {
				continue
			}
			if err := visit(e); err != nil {
				return err
			}
		}
		switch next := page.NextContinuationToken; {
		case !page.IsTruncated:
			return nil
		case next == "" || next == query.Get("continuation-token"):
			return errListing
		default:
			query.Set("continuation-token", next)
		}
	}
}

func (b *bucket) entries(page listing) (entries []entry) {
	for _, object := range page.Contents {
		found := extent{size: object.Size, version: httpVersion(object.Size, object.ETag)}
		entries = append(entries, entry{name: object.Key, file: httpFile(b.nameOf(object.Key), found, true, b.getter(object.Key))})
	}
	for _, folder := range page.CommonPrefixes {
		entries = append(entries, entry{name: strings.TrimSuffix(folder.Prefix, "/")})
	}
	return entries
}
