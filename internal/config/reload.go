package config

import (
	"cmp"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
)

// RestartOnly lists the settings that a process reads only as it starts. A section stands for all its keys.
var RestartOnly = []string{
	"listen", "data_dir", "nats", "database",
	"jobs.lease", "jobs.max_queued", "jobs.max_lanes", "jobs.max_response_ids", "usage.max_buffer", "log.format",
}

// Source is where a process gets its configuration: a file, and the flags that override it.
type Source struct {
	Path  string
	Roles Roles
	// Listen and DataDir replace the file's values, unless they are empty.
	Listen, DataDir string
}

// Loaded is a checked configuration, and what status says of it.
type Loaded struct {
	Config *Config
	// Digest is the same for files with the same reloadable settings. No secret goes into it.
	Digest string
	// NeedsRestart names the settings that the file changes, but that keep their running values.
	NeedsRestart []string
}

// Parse checks the file's text and applies the flags. For a reload, running is the configuration in
// force, and its RestartOnly settings are kept. At a start it is nil.
func (s Source) Parse(text []byte, running *Config) (Loaded, error) {
	file, err := parseFile(s.Path, text, s.Roles, os.LookupEnv)
	if err != nil {
		return Loaded{}, err
	}
	c := file.config
	c.Listen, c.DataDir = cmp.Or(s.Listen, c.Listen), cmp.Or(s.DataDir, c.DataDir)
	loaded := Loaded{Config: c, Digest: file.digest()}
	if running == nil {
		return loaded, c.Validate(s.Roles)
	}

	c.ListedPrices = running.ListedPrices
	loaded.NeedsRestart = keepRunning(reflect.ValueOf(c).Elem(), reflect.ValueOf(running).Elem(), nil)
	if file.derivesTenantCap {
		c.Jobs.MaxQueuedPerTenant = defaultTenantCap(c.Jobs.MaxQueued)
	}
	// A file that is safe with its own listen address may not be with the running one.
	(&validator{Config: c, mistakes: file.mistakes, roles: s.Roles}).run()
	if err := file.err(); err != nil {
		return Loaded{}, fmt.Errorf("%w (the process listens on %s until it restarts)", err, c.Listen)
	}
	return loaded, nil
}

// keepRunning copies the RestartOnly settings from running to next, and names those that differed.
func keepRunning(next, running reflect.Value, at keyPath) (changed []string) {
	if isSection(next.Type()) {
		for i := range next.NumField() {
			key := next.Type().Field(i).Tag.Get("yaml")
			changed = append(changed, keepRunning(next.Field(i), running.Field(i), at.to(key))...)
		}
		return changed
	}
	if !needsRestart(at.String()) || reflect.DeepEqual(next.Interface(), running.Interface()) {
		return nil
	}
	next.Set(running)
	return []string{at.String()}
}

func needsRestart(setting string) bool {
	return slices.ContainsFunc(RestartOnly, func(name string) bool {
		return setting == name || strings.HasPrefix(setting, name+".")
	})
}
