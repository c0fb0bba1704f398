package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/sluice-llm/sluice/internal/prices"
)

// digest hashes the reloadable settings as they are written, before variables are filled in. So every
// role gets the same digest from one file, and comments, layout and line ends do not count.
func (f *parsedFile) digest() string {
	hash := sha256.New()
	for _, setting := range slices.Sorted(maps.Keys(f.public)) {
		if !needsRestart(setting) {
			fmt.Fprintf(hash, "%q=%q\n", setting, f.public[setting])
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:6])
}

// publicPart returns the part of a value that may go into the digest. Of a secret, that is only the names
// of its variables. Otherwise someone who knows the rest of the file could use the digest to test guesses.
func publicPart(text string, at keyPath) string {
	variables := fmt.Sprint(reference.FindAllString(text, -1))
	switch {
	case at[0] == "price_list":
		return prices.Shown(text) + variables
	case at[0] == "providers" && at[2] == "base_url":
		// The user, the path and the query can each hold a token.
		if u, err := url.Parse(text); err == nil {
			return u.Scheme + "://" + u.Host + variables
		}
		return variables
	case at[0] == "providers" && (at[2] == "api_key" || at[2] == "headers"),
		at[0] == "keys" && at[2] == "key",
		at[0] == "webhooks" && at[2] == "secret",
		at[0] == "admin_key":
		return variables
	case at[0] == "webhooks" && at[2] == "url":
		return webhookName(text)
	}
	return text
}
