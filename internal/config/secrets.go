package config

import (
	"regexp"
	"strings"
)

// reference matches an escaped $${, a ${NAME}, or a ${ that is neither.
var reference = regexp.MustCompile(`\$\$\{|\$\{(?:[A-Za-z_][A-Za-z0-9_]*\})?`)

// expand replaces each ${NAME} in one value. If the result is not known, because a variable is
// unset or belongs to another role, the value is marked as unread and comes back as it was written.
func (d *decoder) expand(text string, at keyPath) (expanded string, known bool) {
	needed := d.roles.needs(at)
	// With no roles, whatever happens to be set is checked too.
	readable := needed || d.roles == Roles{}
	known = true
	var unset []string
	expanded = reference.ReplaceAllStringFunc(text, func(match string) string {
		switch match {
		case "$${":
			return "${"
		case "${":
			d.add(at, "write a variable as ${NAME}, with no default, and a plain ${ as $${")
			known = false
			return match
		}
		name := match[2 : len(match)-1]
		if readable {
			if value, ok := d.lookupEnv(name); ok {
				return value
			}
		}
		unset = append(unset, name)
		known = false
		return match
	})

	if needed && len(unset) > 0 {
		d.add(at, "the environment variable %s is not set", strings.Join(unset, " and "))
	}
	if !known {
		d.unread[at.String()] = true
		return text, false
	}
	if text != "" && strings.TrimSpace(expanded) == "" && dangerousIfEmpty(at) {
		d.add(at, "is empty: give its environment variable a value, or leave the key out")
	}
	return expanded, true
}

// dangerousIfEmpty names the values whose default would open the edge, or send a key to a vendor
// that it was not meant for.
func dangerousIfEmpty(at keyPath) bool {
	return at[0] == "admin_key" || at[0] == "providers" && len(at) == 3 && at[2] == "base_url"
}

// needs says whether these roles use the value at a path. Values that are not secrets are used by every role.
func (r Roles) needs(at keyPath) bool {
	switch at[0] {
	case "providers":
		switch at[2] {
		case "api_key", "api_key_file", "base_url", "headers":
			return r.Worker
		}
	case "webhooks":
		if at[2] == "url" || at[2] == "secret" {
			return r.Worker
		}
	case "keys", "admin_key":
		return r.Edge
	case "database":
		return r.Edge || r.Recorder
	case "nats":
		switch at[1] {
		case "url", "user", "password", "token":
			return r != Roles{}
		}
	}
	return true
}

// dropUnusedSecrets keeps a process from holding secrets that were written out in a shared file.
func (c *Config) dropUnusedSecrets(roles Roles) {
	if !roles.Worker {
		for name, p := range c.Providers {
			p.APIKey, p.APIKeyFile, p.BaseURL, p.Headers = "", "", "", nil
			c.Providers[name] = p
		}
		for i := range c.Webhooks {
			c.Webhooks[i].URL, c.Webhooks[i].Secret = "", ""
		}
	}
	if !roles.Edge {
		c.Keys, c.AdminKey = nil, ""
	}
	if !roles.Edge && !roles.Recorder {
		c.Database.URL = ""
	}
}
