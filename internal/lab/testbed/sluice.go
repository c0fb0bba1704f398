package testbed

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"github.com/goccy/go-yaml"
)

// Sluice is one `sluice serve` process.
type Sluice struct {
	*Process
	// URL is that of its HTTP port, without /v1. NATSURL is the server that it embeds or has joined.
	URL, NATSURL        string
	DataDir, ConfigPath string

	config         string
	launch         launch
	listen, embeds string
}

// Option changes how a process is started.
type Option func(*launch)

type launch struct {
	roles, natsURL  string
	binary, dataDir string
	env             []string
	unready         bool
}

// Roles is the value of --roles. Without it the process runs all.
func Roles(roles string) Option { return func(l *launch) { l.roles = roles } }

// Env adds NAME=value variables.
func Env(variables ...string) Option {
	return func(l *launch) { l.env = append(l.env, variables...) }
}

// NATS makes the process join this server, or a proxy in front of one.
func NATS(url string) Option { return func(l *launch) { l.natsURL = url } }

// Executable runs this build of Sluice in place of Binary.
func Executable(path string) Option { return func(l *launch) { l.binary = path } }

// DataDir makes the process use this folder in place of a new one.
func DataDir(path string) Option { return func(l *launch) { l.dataDir = path } }

// Unready skips the wait for /readyz, for a process that is not meant to get there yet.
func Unready() Option { return func(l *launch) { l.unready = true } }

// OneProvider is a configuration that sends every model to the provider "main". Its URL has no /v1,
// and its limits are like "rpm: 60, concurrency: 2" or empty. Further top-level keys may be appended.
func OneProvider(url, limits string) string {
	return fmt.Sprintf("providers:\n  main: {base_url: %q, limits: {%s}}\nmodels:\n  \"*\": [{provider: main}]\n", url+"/v1", limits)
}

// Serve starts Sluice from the text of a configuration and waits until it is ready.
// It sets listen, data_dir and, unless there is a nats.url, nats.listen.
func Serve(t TB, config string, options ...Option) *Sluice {
	t.Helper()
	dir := t.TempDir()
	s := &Sluice{ConfigPath: filepath.Join(dir, "sluice.yaml"), listen: FreeAddress(t), embeds: FreeAddress(t)}
	s.URL = "http://" + s.listen
	for _, option := range options {
		option(&s.launch)
	}
	s.DataDir = cmp.Or(s.launch.dataDir, filepath.Join(dir, "data"))
	if s.launch.binary == "" {
		s.launch.binary = Binary(t)
	}
	s.write(t, config)
	args := []string{"serve", "--config", s.ConfigPath}
	if s.launch.roles != "" {
		args = append(args, "--roles", s.launch.roles)
	}
	s.Process = Start(t, s.launch.env, s.launch.binary, args...)
	if !s.launch.unready {
		s.WaitReady(s.URL + "/readyz")
	}
	return s
}

// Join starts another process with the same configuration and NATS server, and its own data_dir.
// So a joined edge reports usage only if the configuration has a database.url.
func (s *Sluice) Join(roles string, options ...Option) *Sluice {
	s.t.Helper()
	return Serve(s.t, s.config, append([]Option{Roles(roles), NATS(s.NATSURL)}, options...)...)
}

// Reconfigure replaces the configuration file, for the next Restart.
func (s *Sluice) Reconfigure(config string) {
	s.t.Helper()
	s.write(s.t, config)
}

// Client returns a client of this process, with no key.
func (s *Sluice) Client() *Client { return NewClient(s.t, s.URL) }

// write treats the configuration as plain YAML, so that Sluice alone judges what a test wrote.
func (s *Sluice) write(t TB, config string) {
	t.Helper()
	document, nats := map[string]any{}, map[string]any{}
	Check(t, "read the configuration", yaml.Unmarshal([]byte(config), &document))
	given, _ := document["nats"].(map[string]any)
	maps.Copy(nats, given)
	givenURL, _ := nats["url"].(string)
	if s.NATSURL = cmp.Or(s.launch.natsURL, givenURL); s.NATSURL != "" {
		nats["url"] = s.NATSURL
	} else {
		nats["listen"], s.NATSURL = s.embeds, "nats://"+s.embeds
	}
	document["listen"], document["data_dir"], document["nats"] = s.listen, s.DataDir, nats

	text, err := yaml.Marshal(document)
	Check(t, "encode the configuration", err)
	Check(t, "write the configuration", os.WriteFile(s.ConfigPath, text, 0o600))
	s.config = config
}
