//go:build unix

package pgtest

// Standby starts an asynchronous streaming replica of s.
func (s *Server) Standby() *Server {
	s.t.Helper()
	standby := &Server{t: s.t, bin: s.bin}
	standby.prepare()
	backup := standby.command("pg_basebackup", "-D", "data", "-d", WithPassword(s.address("postgres")), "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	if out, err := backup.CombinedOutput(); err != nil {
		s.t.Fatalf("pg_basebackup: %v\n%s", err, out)
	}
	s.must(standby.Restart())
	return standby
}

// Lag lets a standby replay all that its primary has written, and then cuts it off.
func (s *Server) Lag(primary *Server) {
	s.t.Helper()
	s.must(primary.exec("postgres", `DO $$ DECLARE written pg_lsn := pg_current_wal_flush_lsn(); BEGIN
		WHILE NOT EXISTS (SELECT FROM pg_stat_replication WHERE replay_lsn >= written) LOOP
			PERFORM pg_sleep(0.02), pg_stat_clear_snapshot();
		END LOOP; END $$`))
	s.must(s.Restart(cutOff))
}

const cutOff = "primary_conninfo="

// Promote kills a standby's primary, and has the standby take its address.
func (s *Server) Promote(primary *Server) {
	s.t.Helper()
	primary.Kill()
	s.Addr = primary.Addr
	s.must(s.Restart(cutOff))
	s.must(s.exec("postgres", "SELECT pg_promote()"))
}
