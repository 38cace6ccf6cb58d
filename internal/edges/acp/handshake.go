package acp

import (
	"context"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/jsonrpc"
	"github.com/belay/belay/internal/version"
)

const (
	protocolVersion = 1
	authMethod      = "belay"
)

// capabilities are the optional messages that this editor has asked for.
type capabilities struct {
	forms, notices bool
	ask            Ask
}

// initialize needs no Belay, so that an editor gets far enough to show why there is none.
func (e *editor) initialize(r *jsonrpc.Request) error {
	var p struct {
		ProtocolVersion    *uint16
		ClientCapabilities any
		ClientInfo         any
	}
	if err := r.Decode(&p); err != nil {
		return err
	}
	if p.ProtocolVersion == nil {
		return invalid("initialize needs a protocolVersion")
	}
	info, _ := p.ClientInfo.(object)
	name, _ := info["name"].(string)
	e.can.Store(&capabilities{
		ask:     e.cfg.Ask.forClient(name),
		forms:   advertised(p.ClientCapabilities, "elicitation", "form"),
		notices: advertised(p.ClientCapabilities, "session", "notices"),
	})
	e.tasks.Go(func() {
		_ = r.Reply(e.ctx, object{
			"protocolVersion": protocolVersion,
			"agentInfo":       object{"name": "belay", "title": "Belay", "version": version.String()},
			"agentCapabilities": object{
				"loadSession":         true,
				"promptCapabilities":  object{"image": true, "audio": true, "embeddedContext": true},
				"mcpCapabilities":     object{"http": true, "sse": true},
				"sessionCapabilities": object{"list": object{}, "resume": object{}, "fork": object{}, "close": object{}, "delete": object{}},
			},
			"authMethods": []object{{
				"id": authMethod, "name": "Connect to Belay",
				"description": "Uses the credentials that `belay acp` was started with. There is nothing to type.",
			}},
		})
	})
	return nil
}

// advertised reports whether there is an object at a path. Anything else there means no.
func advertised(v any, path ...string) bool {
	o, ok := v.(object)
	return ok && (len(path) == 0 || advertised(o[path[0]], path[1:]...))
}

func (e *editor) authenticate(c *call) (object, error) {
	var p struct{ MethodID string }
	if err := c.Decode(&p); err != nil {
		return nil, err
	}
	if p.MethodID != authMethod {
		return nil, invalid("there is no way to authenticate named %q; use %q", events.Cut(p.MethodID, 128), authMethod)
	}
	return object{}, e.connect(c.ctx)
}

// connect makes e.belay and e.registry ready.
func (e *editor) connect(ctx context.Context) error {
	e.connecting.Lock()
	defer e.connecting.Unlock()
	if e.belay != nil {
		return nil
	}
	belay, registry, err := e.cfg.Connect(ctx)
	if err == nil {
		e.belay = belay
		e.registry = registry
	}
	return err
}
