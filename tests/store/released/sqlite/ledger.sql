PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE events (
        id INTEGER PRIMARY KEY, owner TEXT NOT NULL, kind TEXT NOT NULL, at REAL NOT NULL,
        cause TEXT, key TEXT, since REAL
    );
INSERT INTO "events" VALUES(1,'s1','session.started',1799082050.5016036,'start',NULL,NULL);
INSERT INTO "events" VALUES(2,'s1','turn.started',1799082050.6655536,'prompt','1',NULL);
INSERT INTO "events" VALUES(3,'s1','wait.ended',1799082051.7458122,NULL,NULL,1799082051.2367067);
INSERT INTO "events" VALUES(4,'s1','outcome.ready',1799082051.7710536,NULL,'#-1@1799082051.180',NULL);
INSERT INTO "events" VALUES(5,'s1','outcome.seen',1799082051.774748,'command','#-1@1799082051.180',NULL);
INSERT INTO "events" VALUES(6,'s1','outcome.ready',1799082052.2004883,NULL,'#1@1799082052.038',NULL);
INSERT INTO "events" VALUES(7,'s1','wait.ended',1799082052.2048533,NULL,NULL,1799082052.0821185);
INSERT INTO "events" VALUES(8,'s1','outcome.seen',1799082052.2057881,'command','#1@1799082052.038',NULL);
INSERT INTO "events" VALUES(9,'s1','outcome.ready',1799082053.2890584,NULL,'#2@1799082052.674',NULL);
INSERT INTO "events" VALUES(10,'s1','wait.ended',1799082053.2927618,NULL,NULL,1799082052.7256408);
INSERT INTO "events" VALUES(11,'s1','outcome.seen',1799082053.3278968,'command','#2@1799082052.674',NULL);
INSERT INTO "events" VALUES(12,'s1','turn.completed',1799082053.5325193,'stop','1',NULL);
INSERT INTO "events" VALUES(13,'s1','turn.started',1799082053.826586,'prompt','2',NULL);
INSERT INTO "events" VALUES(14,'s1','outcome.ready',1799082055.8757606,NULL,'#4@1799082055.087',NULL);
INSERT INTO "events" VALUES(15,'s1','outcome.seen',1799082055.9054513,'command','#4@1799082055.087',NULL);
INSERT INTO "events" VALUES(16,'s1','turn.completed',1799082056.936738,'stop','2',NULL);
INSERT INTO "events" VALUES(17,'s1','outcome.ready',1799082057.5621812,NULL,'#3@1799082054.774',NULL);
INSERT INTO "events" VALUES(18,'s1','outcome.ready',1799082058.0597193,NULL,'#6@1799082056.601',NULL);
CREATE TABLE owners (
        id TEXT PRIMARY KEY, client TEXT NOT NULL, worktree BLOB, first_heard REAL NOT NULL,
        last_heard REAL NOT NULL, state TEXT NOT NULL
    );
INSERT INTO "owners" VALUES('s1','claude',CAST('@ROOT@/repo' AS BLOB),1799082050.5016036,1799082056.936738,'idle');
CREATE INDEX events_by_owner ON events (owner);
CREATE INDEX generations ON events (owner) WHERE kind = 'session.started';
CREATE INDEX events_by_key ON events (owner, key, kind) WHERE key IS NOT NULL;
CREATE INDEX owners_by_time ON owners (last_heard);
COMMIT;
