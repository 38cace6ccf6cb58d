package fakeslack

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/test/fake/fakechat"
)

// upload is a file between its first step and its third.
type upload struct {
	file   chat.File
	length int
}

func (s *Server) beginUpload(r *http.Request) fakechat.Reply {
	length, _ := strconv.Atoi(r.FormValue("length"))
	if length <= 0 || r.FormValue("filename") == "" {
		return s.wrong("invalid_arguments: an upload needs a filename and a length")
	}
	id := "F" + strconv.Itoa(s.core.Next())
	s.uploads[id] = &upload{chat.File{Name: r.FormValue("filename")}, length}
	return ok(object{"file_id": id, "upload_url": s.core.URL + "/upload/" + id})
}

func (s *Server) serveUpload(w http.ResponseWriter, r *http.Request) {
	var data []byte
	if part, _, err := r.FormFile("file"); err == nil {
		defer part.Close()
		data, _ = io.ReadAll(part)
	}
	s.core.Serve(w, func() fakechat.Reply {
		u := s.uploads[r.PathValue("id")]
		if u == nil || len(data) != u.length {
			return fakechat.Reply{Status: http.StatusBadRequest}
		}
		u.file.Data, u.file.MediaType = data, http.DetectContentType(data)
		return fakechat.Reply{Status: http.StatusOK, Body: []byte("OK - " + strconv.Itoa(len(data)))}
	})
}

func (s *Server) completeUpload(place chat.Place, r *http.Request) fakechat.Reply {
	var files []struct{ ID, Title string }
	if json.Unmarshal([]byte(r.FormValue("files")), &files) != nil || len(files) != 1 {
		return s.wrong("invalid_arguments: this fake completes one file at a time")
	}
	u := s.uploads[files[0].ID]
	if u == nil || u.file.Data == nil {
		return refuse("file_not_found")
	}
	delete(s.uploads, files[0].ID)
	s.deliver(s.core.Add(&fakechat.Message{Place: place, Files: []chat.File{u.file}, Tag: files[0].Title}))
	return ok(object{"files": []object{{"id": files[0].ID, "title": files[0].Title}}})
}

// serveFile sends whoever may not have a file to a sign-in page.
func (s *Server) serveFile(w http.ResponseWriter, r *http.Request) {
	s.core.Serve(w, func() fakechat.Reply {
		m := s.core.Find(r.PathValue("channel"), r.PathValue("ts"))
		n, _ := strconv.Atoi(r.PathValue("n"))
		if m == nil || n < 0 || n >= len(m.Files) || r.Header.Get("Authorization") != "Bearer "+BotToken {
			return fakechat.Reply{Status: http.StatusFound, Header: http.Header{"Location": {"/?redir=" + r.URL.Path}}}
		}
		return fakechat.Reply{Status: http.StatusOK, Body: m.Files[n].Data}
	})
}
