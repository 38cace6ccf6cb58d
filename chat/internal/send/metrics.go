package send

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/belay/belay/chat/internal/chat"
)

// Metrics returns a factory whose metrics are labelled with the platform. They are
// registered nowhere unless the options say where.
func Metrics(options chat.Options, platform string) promauto.Factory {
	if options.Metrics == nil {
		return promauto.With(nil)
	}
	return promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"platform": platform}, options.Metrics))
}

type metrics struct {
	calls, limits *prometheus.CounterVec
}

func newMetrics(factory promauto.Factory) metrics {
	return metrics{
		calls: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "belay_chat_posts_total",
			Help: "Posts, edits and other writes to a chat platform, by kind and result: ok, limited, refused or failed.",
		}, []string{"kind", "result"}),
		limits: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "belay_chat_rate_limits_total",
			Help: "Rate limits that a chat platform has announced, by what they cover: chat, method or global.",
		}, []string{"scope"}),
	}
}

func (m metrics) count(kind Kind, err error) {
	result := "failed"
	switch {
	case err == nil:
		result = "ok"
	case Limited(err):
		result = "limited"
	case Permanent(err):
		result = "refused"
	}
	m.calls.WithLabelValues(string(kind), result).Inc()
}
