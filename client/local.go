package client

import (
	"github.com/belay/belay/internal/config/setting"
	"github.com/belay/belay/internal/transport/connect"
)

// Local connects to the `belay up` that runs on a data folder, as the operator.
// An empty dataDir means $BELAY_DATA, or else the user's data directory. If
// `up` restarts, the client finds it again by itself.
//
// The pool and limits default to those that `up` was configured with.
func Local(dataDir string, options Options) (*Client, error) {
	dataDir, err := setting.DataDir(dataDir)
	if err != nil {
		return nil, err
	}
	nc, info, err := connect.Local(dataDir)
	if err != nil {
		return nil, err
	}
	if options.Pool == "" {
		options.Pool = info.Pool
	}
	if options.Limits == (Limits{}) {
		options.Limits = Limits(info.Limits)
	}
	return overNATS(nc, options, nc.Close)
}
