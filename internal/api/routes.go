package api

// addRoutes lists every route under /api/ with the role that it needs.
func (s *server) addRoutes() {
}
