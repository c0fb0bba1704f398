package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// nginxConfig is a plain proxy at its quickest: no log, no buffering, and connections kept on both sides.
// It is one process, so that killing it leaves no worker behind.
const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events { worker_connections 4096; }
http {
	access_log off;
	keepalive_requests 1000000000;
	client_body_temp_path temp;
	proxy_temp_path temp;
	fastcgi_temp_path temp;
	uwsgi_temp_path temp;
	scgi_temp_path temp;
	upstream provider {
		server %s;
		keepalive 64;
		keepalive_requests 1000000000;
	}
	server {
		listen %s;
		location / {
			proxy_pass http://provider;
			proxy_http_version 1.1;
			proxy_buffering off;
			proxy_request_buffering off;
			proxy_set_header Connection "";
		}
	}
}
`

// proxy starts nginx in front of a simulated provider.
func (s *stage) proxy(nginx, provider string) (url string, process *testbed.Process) {
	dir, address := s.TempDir(), testbed.FreeAddress(s)
	path := filepath.Join(dir, "nginx.conf")
	config := fmt.Appendf(nil, nginxConfig, strings.TrimPrefix(provider, "http://"), address)
	testbed.Check(s, "configure nginx", os.WriteFile(path, config, 0o600))
	process = testbed.Start(s, nil, nginx, "-p", dir, "-c", path, "-e", "stderr")
	process.WaitReady("http://" + address + "/stats")
	return "http://" + address, process
}
