package config

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestCloudSignInIsChecked(t *testing.T) {
	for settings, want := range map[string]string{
		"auth: azure":                  "auth: must be one of key, entra, google, aws",
		"auth: aws":                    "base_url: is needed with auth: aws",
		"auth: google, api: anthropic": "base_url: is needed with auth: google",
		"auth: aws, api: azure, base_url: 'http://a'":                  "auth: azure takes key or entra",
		"auth: entra, api_key: k, base_url: 'http://a'":                "leave out the key",
		"auth: entra, api_key_file: k, base_url: 'http://a'":           "leave out the key",
		"auth: aws, base_url: 'http://a', headers: {authorization: k}": "is set by auth: aws",
	} {
		if _, err := parseFile("f", []byte("providers: {p: {"+settings+"}}"), Roles{}, os.LookupEnv); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func TestAnEdgeKnowsThatVertexHasOnlyChat(t *testing.T) {
	loaded, err := Source{Roles: Roles{Edge: true}}.Parse([]byte(`providers: {p: {auth: google, base_url: "${NOT_SET_HERE}"}}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	if p := loaded.Config.Providers["p"]; p.BaseURL != "" || !slices.Equal(p.Dialects, []string{"chat"}) {
		t.Errorf("got %+v", p)
	}
}
