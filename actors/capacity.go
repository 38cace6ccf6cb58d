package actors

// A full owner makes room for a session that has work by releasing the one that
// has had none for longest, without waiting for release_after.

// makeRoom reports whether the owner can take another session. The caller holds the lock.
func (o *Owner) makeRoom() bool {
	for len(o.sessions)-o.leaving >= o.cfg.MaxSessions {
		oldest := o.idle.Front()
		if oldest == nil {
			return false
		}
		h := o.idle.Remove(oldest).(*handle)
		h.idlePlace = nil
		h.leaving.Store(true)
		o.leaving++
		h.mailbox.poke()
	}
	return true
}

// unlistIdle also takes back a request to leave. The caller holds the lock.
func (o *Owner) unlistIdle(h *handle) {
	if h.idlePlace != nil {
		o.idle.Remove(h.idlePlace)
		h.idlePlace = nil
	}
	if h.leaving.Swap(false) {
		o.leaving--
	}
}

// noteIdle tells the owner whether the session could be released at no cost to any work.
func (s *session) noteIdle() {
	idle := !s.state().HasWork() && !s.wantsTurn()
	if idle == s.listedIdle {
		return
	}
	s.listedIdle = idle
	o := s.owner
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unlistIdle(s.handle)
	if idle {
		s.idlePlace = o.idle.PushBack(s.handle)
	}
}
