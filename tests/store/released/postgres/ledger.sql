PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE events (
        id INTEGER PRIMARY KEY, owner TEXT NOT NULL, kind TEXT NOT NULL, at REAL NOT NULL,
        cause TEXT, key TEXT, since REAL
    );
INSERT INTO "events" VALUES(1,'s1','session.started',1799082070.0117314,'start',NULL,NULL);
INSERT INTO "events" VALUES(2,'s1','turn.started',1799082070.2010555,'prompt','1',NULL);
INSERT INTO "events" VALUES(3,'s1','wait.ended',1799082072.8744135,NULL,NULL,1799082072.1032407);
INSERT INTO "events" VALUES(4,'s1','outcome.seen',1799082072.883134,'command','#-1@1799082072.039',NULL);
INSERT INTO "events" VALUES(5,'s1','outcome.ready',1799082072.8931909,NULL,'#-1@1799082072.039',NULL);
INSERT INTO "events" VALUES(6,'s1','wait.ended',1799082074.5829847,NULL,NULL,1799082074.1145525);
INSERT INTO "events" VALUES(7,'s1','outcome.ready',1799082074.5953903,NULL,'#1@1799082074.057',NULL);
INSERT INTO "events" VALUES(8,'s1','outcome.seen',1799082074.6031861,'command','#1@1799082074.057',NULL);
INSERT INTO "events" VALUES(9,'s1','wait.ended',1799082077.9714165,NULL,NULL,1799082076.6758766);
INSERT INTO "events" VALUES(10,'s1','outcome.seen',1799082077.9855747,'command','#2@1799082076.611',NULL);
INSERT INTO "events" VALUES(11,'s1','outcome.ready',1799082077.9951565,NULL,'#2@1799082076.611',NULL);
INSERT INTO "events" VALUES(12,'s1','turn.completed',1799082078.1673994,'stop','1',NULL);
INSERT INTO "events" VALUES(13,'s1','turn.started',1799082079.266959,'prompt','2',NULL);
INSERT INTO "events" VALUES(14,'s1','outcome.seen',1799082086.816032,'command','#4@1799082084.153',NULL);
INSERT INTO "events" VALUES(15,'s1','outcome.ready',1799082089.0162761,NULL,'#5@1799082085.660',NULL);
INSERT INTO "events" VALUES(16,'s1','turn.completed',1799082089.380944,'stop','2',NULL);
INSERT INTO "events" VALUES(17,'s1','outcome.ready',1799082093.3050506,NULL,'#3@1799082082.939',NULL);
INSERT INTO "events" VALUES(18,'s1','outcome.ready',1799082094.383203,NULL,'#6@1799082088.954',NULL);
CREATE TABLE owners (
        id TEXT PRIMARY KEY, client TEXT NOT NULL, worktree BLOB, first_heard REAL NOT NULL,
        last_heard REAL NOT NULL, state TEXT NOT NULL
    );
INSERT INTO "owners" VALUES('s1','claude',CAST('@ROOT@/repo' AS BLOB),1799082070.0117314,1799082089.380944,'idle');
CREATE INDEX events_by_owner ON events (owner);
CREATE INDEX generations ON events (owner) WHERE kind = 'session.started';
CREATE INDEX events_by_key ON events (owner, key, kind) WHERE key IS NOT NULL;
CREATE INDEX owners_by_time ON owners (last_heard);
COMMIT;
