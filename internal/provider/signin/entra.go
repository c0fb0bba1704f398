package signin

import (
	"context"
	"errors"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
)

// Entra fetches Microsoft Entra ID tokens for a scope.
func Entra(scope string) Fetch {
	return func(ctx context.Context) (*Credential, error) {
		// Discovery would ask Microsoft's public cloud about an authority that the operator has chosen.
		chain, err := azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{DisableInstanceDiscovery: true})
		if err != nil {
			return nil, &Error{"AZURE_TOKEN_CREDENTIALS names no kind of credential"}
		}
		token, err := chain.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}})
		if refusal, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && refusal.RawResponse != nil {
			return nil, describe(err, refusal.RawResponse.StatusCode)
		} else if err != nil {
			return nil, describe(err, 0)
		}
		return &Credential{token: token.Token, expires: token.ExpiresOn}, nil
	}
}
