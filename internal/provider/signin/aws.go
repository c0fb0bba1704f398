package signin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

type awsKeys struct {
	keys            aws.Credentials
	service, region string
	signer          *v4.Signer
}

// AWS fetches keys that sign for a service. An empty region is taken from the environment or the profile.
// As in AWS's own clients, a Bedrock API key in the environment comes first.
func AWS(service, region string) Fetch {
	return func(ctx context.Context) (*Credential, error) {
		if key := strings.TrimSpace(os.Getenv("AWS_BEARER_TOKEN_BEDROCK")); key != "" {
			return &Credential{token: key}, nil
		}
		chain, err := config.LoadDefaultConfig(ctx,
			config.WithDefaultRegion(region),
			config.WithLogger(logging.Nop{}),
			// The library's requests outlive their context, and it would report an earlier end than the true one.
			config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(fetchTime)),
			config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = 0 }),
		)
		if err != nil {
			return nil, errNotFound
		}
		credential := &Credential{aws: awsKeys{service: service, region: cmp.Or(region, chain.Region), signer: v4.NewSigner()}}
		if credential.aws.region == "" {
			return nil, &Error{"base_url names no region; set AWS_REGION"}
		}
		credential.aws.keys, err = chain.Credentials.Retrieve(ctx)
		if refusal, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && refusal.Response != nil && refusal.Response.Response != nil {
			return nil, describe(err, refusal.HTTPStatusCode())
		} else if err != nil {
			return nil, describe(err, 0)
		}
		if credential.aws.keys.CanExpire {
			credential.expires = credential.aws.keys.Expires
		}
		return credential, nil
	}
}

// sign adds a SigV4 signature. It covers none of the caller's headers: one that AWS reads differently would spoil the
// signature, and so look like the account's fault.
func (k *awsKeys) sign(r *http.Request, body []byte) error {
	signed := http.Request{Method: r.Method, URL: r.URL, Host: r.Host, ContentLength: r.ContentLength, Header: http.Header{}}
	for name, values := range r.Header {
		if name == "Content-Type" || strings.HasPrefix(name, "X-Amz") {
			signed.Header[name] = values
		}
	}
	hash := sha256.Sum256(body)
	if k.signer.SignHTTP(context.Background(), k.keys, &signed, hex.EncodeToString(hash[:]), k.service, k.region, time.Now()) != nil {
		return &Error{"the request could not be signed"}
	}
	r.Host = signed.Host // without a default port
	maps.Copy(r.Header, signed.Header)
	return nil
}
