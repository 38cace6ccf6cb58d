package server

import (
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges"
	"github.com/belay/belay/internal/edges/web"
	"github.com/belay/belay/internal/edges/webhook"
)

// edgeKind is one kind of edge.
type edgeKind struct {
	// configured says whether `belay up` runs it.
	configured func(*config.Config) bool
	// start returns once the edge is ready. ctx bounds the start alone.
	start func(ctx context.Context, env edges.Env) error
}

var edgeKinds = map[string]edgeKind{
	"web":      {configured: func(*config.Config) bool { return true }, start: web.Start},
	"webhook":  {configured: func(c *config.Config) bool { return len(c.Routes)+len(c.Schedules) > 0 }, start: webhook.Start},
	"discord":  platformEdge("discord"),
	"matrix":   platformEdge("matrix"),
	"slack":    platformEdge("slack"),
	"telegram": platformEdge("telegram"),
}

// EdgeKinds names the edges that [RunEdges] can run.
func EdgeKinds() []string { return slices.Sorted(maps.Keys(edgeKinds)) }
