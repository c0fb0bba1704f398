package signin

import (
	"context"
	"errors"
	"log/slog"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
)

// Google fetches tokens with Application Default Credentials. It also finds their project, if that is needed.
func Google(needsProject bool) Fetch {
	return func(ctx context.Context) (*Credential, error) {
		chain, err := credentials.DetectDefault(&credentials.DetectOptions{
			Scopes: []string{"https://www.googleapis.com/auth/cloud-platform"},
			Logger: slog.New(slog.DiscardHandler), // the library's debug lines hold tokens
		})
		if err != nil {
			return nil, errNotFound
		}
		token, err := chain.Token(ctx)
		if refusal, ok := errors.AsType[*auth.Error](err); ok && refusal.Response != nil {
			return nil, describe(err, refusal.Response.StatusCode)
		} else if err != nil {
			return nil, describe(err, 0)
		}
		credential := &Credential{token: token.Value, expires: token.Expiry}
		credential.quotaProject, _ = chain.QuotaProjectID(ctx) // most credentials have none
		if !needsProject {
			return credential, nil
		}
		credential.Project, err = chain.ProjectID(ctx)
		if err != nil || credential.Project == "" {
			return nil, &Error{"the credentials name no project; put it in base_url, or set GOOGLE_CLOUD_PROJECT"}
		}
		return credential, nil
	}
}
