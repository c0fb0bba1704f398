package embedded

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

// chooseAddress fails if a configured address is taken. If the default is taken, the server does not listen.
func chooseAddress(options *server.Options, listen string, log *slog.Logger) error {
	if listen == "off" {
		options.DontListen = true
		return nil
	}
	trial, err := net.Listen("tcp", cmp.Or(listen, defaultListen))
	if err != nil && listen == "" {
		disableListening(options, log)
		return nil
	} else if err != nil {
		return fmt.Errorf("nats.listen: cannot listen on %s; is the port in use? %w", listen, err)
	}
	address := trial.Addr().(*net.TCPAddr)
	options.Host, options.Port = address.IP.String(), address.Port
	if strings.HasSuffix(listen, ":0") {
		options.Port = server.RANDOM_PORT
	}
	return trial.Close()
}

func disableListening(options *server.Options, log *slog.Logger) {
	log.Warn("the embedded NATS server takes no outside clients, since its default port is in use; set nats.listen", "address", defaultListen)
	options.DontListen = true
}
