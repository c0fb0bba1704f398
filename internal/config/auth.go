package config

import "strings"

// The ways in which a provider signs in. All but AuthKey use a cloud's own credential chain.
const (
	AuthKey    = "key"
	AuthEntra  = "entra"
	AuthGoogle = "google"
	AuthAWS    = "aws"
)

var cloudURLs = map[string]string{
	AuthEntra:  "https://NAME.openai.azure.com",
	AuthGoogle: "https://aiplatform.googleapis.com/v1/projects/PROJECT/locations/global",
	AuthAWS:    "https://bedrock-runtime.REGION.amazonaws.com",
}

func (p Provider) usesCloudCredentials() bool { return cloudURLs[p.Auth] != "" }

func (v *validator) checkAuth(at keyPath, p Provider) {
	if p.Auth != "" {
		v.oneOf(at.to("auth"), p.Auth, AuthKey, AuthEntra, AuthGoogle, AuthAWS)
	}
	if !p.usesCloudCredentials() {
		return
	}
	if p.API == apiAzure && p.Auth != AuthEntra {
		v.add(at.to("auth"), "azure takes key or entra")
	}
	if p.BaseURL == "" && p.API != apiAzure && v.roles.Worker {
		v.add(at.to("base_url"), "is needed with auth: %s, like %s", p.Auth, cloudURLs[p.Auth])
	}
	if p.APIKey != "" || p.APIKeyFile != "" {
		v.add(at.to("auth"), "%s takes its credentials from the cloud; leave out the key, or leave out auth", p.Auth)
	}
	for name := range p.Headers {
		if strings.EqualFold(name, "Authorization") {
			v.add(at.to("headers", name), "is set by auth: %s", p.Auth)
		}
	}
}
