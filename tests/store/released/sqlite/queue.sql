PRAGMA user_version = 0;
BEGIN TRANSACTION;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "facts" VALUES('version','1');
CREATE TABLE lengths (
        target TEXT NOT NULL, task TEXT NOT NULL, recent TEXT NOT NULL, PRIMARY KEY (target, task)
    );
INSERT INTO "lengths" VALUES('main','setup','[0.082, 0.245, 0.135, 0.161, 0.2, 0.202, 0.267]');
INSERT INTO "lengths" VALUES('main','lint','[0.028, 0.012, 0.008, 0.01, 0.004, 0.018]');
INSERT INTO "lengths" VALUES('main','unit','[0.032, 0.02, 0.037, 0.029, 1.316]');
INSERT INTO "lengths" VALUES('main','','[0.162, 0.222, 0.25]');
CREATE TABLE members (
        number INTEGER NOT NULL, run INTEGER NOT NULL, PRIMARY KEY (number, run)
    );
INSERT INTO "members" VALUES(-1,1);
INSERT INTO "members" VALUES(2,2);
INSERT INTO "members" VALUES(6,4);
INSERT INTO "members" VALUES(7,5);
INSERT INTO "members" VALUES(8,6);
INSERT INTO "members" VALUES(8,7);
INSERT INTO "members" VALUES(9,7);
CREATE TABLE orders (
        run INTEGER PRIMARY KEY, job TEXT NOT NULL, keys TEXT NOT NULL, policy_id TEXT NOT NULL,
        flaky TEXT NOT NULL
    );
INSERT INTO "orders" VALUES(6,'{"common_dir": "", "commit": "818716fe9b56635d31ee9cd1b2ec2eea78def387", "base": "1c78a24fae80940c3c8a5cf77f2f8c4632b74f43", "policy": "[tasks.lint]\nrun = \"echo tidy\"\n\n[tasks.unit]\nrun = \"sh unit.sh\"\nafter = [\"lint\"]\n\n[branches.main]\n", "timeout": 3600, "only": ["lint", "unit"], "passed": [], "order": ["lint", "unit"], "fresh": false, "log_limit": 1073741824}','{}','5d456fa37f92ec5419add4bd66218cd6ab8cc30d','[]');
INSERT INTO "orders" VALUES(7,'{"common_dir": "", "commit": "a7dabba1fcb3a0bfb10034671c6e82bc529196ab", "base": "1c78a24fae80940c3c8a5cf77f2f8c4632b74f43", "policy": "[tasks.lint]\nrun = \"echo tidy\"\n\n[tasks.unit]\nrun = \"sh unit.sh\"\nafter = [\"lint\"]\n\n[branches.main]\n", "timeout": 3600, "only": ["lint", "unit"], "passed": [], "order": ["lint", "unit"], "fresh": false, "log_limit": 1073741824}','{}','5d456fa37f92ec5419add4bd66218cd6ab8cc30d','[]');
CREATE TABLE results (
        run INTEGER NOT NULL, task TEXT NOT NULL, key TEXT, state TEXT NOT NULL,
        started DOUBLE PRECISION NOT NULL, ended DOUBLE PRECISION NOT NULL,
        secs DOUBLE PRECISION NOT NULL, exit_code BIGINT, timed_out INTEGER NOT NULL,
        overlapped INTEGER NOT NULL, flaked INTEGER NOT NULL, tail TEXT NOT NULL,
        PRIMARY KEY (run, task)
    );
INSERT INTO "results" VALUES(1,'setup',NULL,'passed',1799082051.5739243,1799082051.6751447,0.0824406540000382,NULL,0,0,0,'');
INSERT INTO "results" VALUES(1,'lint','ea7dffc6e96c13b4daf3a31909a4a2f7','passed',1799082051.65681,1799082051.703995,0.027846886000133964,0,0,0,0,'');
INSERT INTO "results" VALUES(1,'unit','d5f496c41f856b693aa9166f61451c96','passed',1799082051.6874108,1799082051.7397637,0.031671657000060804,0,0,0,0,'');
INSERT INTO "results" VALUES(2,'setup',NULL,'passed',1799082052.7956293,1799082053.0531545,0.24522124800023448,NULL,0,0,0,'');
INSERT INTO "results" VALUES(2,'lint','b09814ba1e55e605413d037cf22884f2','passed',1799082053.041253,1799082053.0707762,0.012249534000147833,0,0,0,0,'');
INSERT INTO "results" VALUES(2,'unit','11473fe678f4bb39d658326871f849d8','failed',1799082053.0587766,1799082053.1107135,0.033141657000214764,1,0,0,0,'fails.txt:broken');
INSERT INTO "results" VALUES(3,'setup',NULL,'passed',1799082053.113107,1799082053.2608624,0.13521288199990522,NULL,0,0,0,'');
INSERT INTO "results" VALUES(3,'unit','7ecef87a2f0b566e93af08b83acf58b3','passed',1799082053.2522357,1799082053.287466,0.01995343500038871,0,0,0,0,'');
INSERT INTO "results" VALUES(4,'setup',NULL,'passed',1799082057.624132,1799082057.8267868,0.16090195400010998,NULL,0,0,0,'');
INSERT INTO "results" VALUES(4,'lint','eb09c55637a4a089212b6b8aa27be002','passed',1799082057.7855196,1799082057.8350112,0.008168067999577033,0,0,0,0,'');
INSERT INTO "results" VALUES(4,'unit','3fe7886a01c404466f446825c38b4a4a','passed',1799082057.800408,1799082057.8787673,0.037116912999863416,0,0,0,0,'');
INSERT INTO "results" VALUES(5,'setup',NULL,'passed',1799082058.6878586,1799082058.922227,0.1998449590000746,NULL,0,0,0,'');
INSERT INTO "results" VALUES(5,'lint','5b8a8f1703ed6d73ab0d98ce14ec893f','passed',1799082058.8880906,1799082058.939917,0.010063322999940283,0,0,0,0,'');
INSERT INTO "results" VALUES(5,'unit','6ec40fc3e53e46b6dbd202ae5a1411ba','passed',1799082058.8997364,1799082058.970723,0.02877351200004341,0,0,0,0,'');
INSERT INTO "results" VALUES(6,'setup',NULL,'passed',1799082059.8394527,1799082060.0611343,0.2017393930000253,NULL,0,0,0,'');
INSERT INTO "results" VALUES(6,'lint','2cfe01c0977d5d292ac45987fe9ad3b7','passed',1799082060.041603,1799082060.0728831,0.003882827999859728,0,0,0,0,'');
INSERT INTO "results" VALUES(7,'setup',NULL,'passed',1799082060.7984107,1799082061.092399,0.2669348760000503,NULL,0,1,0,'');
INSERT INTO "results" VALUES(7,'lint','384a59ae0999cdfe998911b599ecb50c','passed',1799082061.0712337,1799082061.1100726,0.018473975000233622,0,0,1,0,'');
INSERT INTO "results" VALUES(6,'unit','7450c7718b82536b2b02ddddc9c432f8','passed',1799082060.0486653,1799082061.3898616,1.3159472409997761,0,0,1,0,'');
CREATE TABLE runs (
        id INTEGER PRIMARY KEY, target TEXT NOT NULL, "check" INTEGER, base TEXT NOT NULL,
        chain TEXT NOT NULL, "commit" TEXT NOT NULL, key TEXT NOT NULL, purpose TEXT NOT NULL,
        trial INTEGER NOT NULL, alone INTEGER NOT NULL, timeout DOUBLE PRECISION NOT NULL,
        length DOUBLE PRECISION, host TEXT NOT NULL, worker TEXT NOT NULL,
        assigned DOUBLE PRECISION NOT NULL, started DOUBLE PRECISION, tasks TEXT,
        cancelled INTEGER NOT NULL, ended DOUBLE PRECISION, how TEXT, reason TEXT NOT NULL,
        cpu_secs DOUBLE PRECISION NOT NULL, cleared INTEGER NOT NULL
    );
INSERT INTO "runs" VALUES(1,'main',-1,'7c9d41aa4fe65e230079d40a6c3d3832b905a2f7','[[-1, "7ecc890171ee39a7421cdb7dd64dd183976356ff"]]','7ecc890171ee39a7421cdb7dd64dd183976356ff','97654ea7e19298b08b88fef4a3b63048','gate',0,0,3600.0,NULL,'build-1','',1799082051.5612798,1799082051.5739243,'["lint", "unit"]',1,1799082051.7976794,'finished','',0.024776,1);
INSERT INTO "runs" VALUES(2,'main',NULL,'bafcea4e96054339f2c911b325091542808c0cbe','[[2, "13b846bff134108c973bcb30503c0b09e2562f09"]]','13b846bff134108c973bcb30503c0b09e2562f09','a061ec6f4532a564f4073a9bc87b9ad7','gate',0,0,3600.0,0.14200000000000002,'build-1','',1799082052.7787704,1799082052.7956293,'["lint", "unit"]',0,1799082053.1107135,'finished','',0.034966,1);
INSERT INTO "runs" VALUES(3,'main',NULL,'bafcea4e96054339f2c911b325091542808c0cbe','[]','bafcea4e96054339f2c911b325091542808c0cbe','e956db5abad5b69ceccad963a3ad7db4','control',0,0,3600.0,0.1955,'build-1','',1799082053.112282,1799082053.113107,'["unit"]',0,1799082053.287466,'finished','',0.026021,1);
INSERT INTO "runs" VALUES(4,'main',NULL,'bafcea4e96054339f2c911b325091542808c0cbe','[[6, "0745411d79cea237891f1df8dd2e12dfe4a6e144"]]','0745411d79cea237891f1df8dd2e12dfe4a6e144','7b7aef45acbce2d33a0d38da6987acf6','gate',0,0,3600.0,0.2,'build-1','',1799082057.605249,1799082057.624132,'["lint", "unit"]',0,1799082058.059306,'finished','',0.025342,1);
INSERT INTO "runs" VALUES(5,'main',NULL,'0745411d79cea237891f1df8dd2e12dfe4a6e144','[[7, "1c78a24fae80940c3c8a5cf77f2f8c4632b74f43"]]','1c78a24fae80940c3c8a5cf77f2f8c4632b74f43','7e6c10cd9e14a07bb65c1f96bb35d75f','gate',0,0,3600.0,0.20141666666666666,'build-1','',1799082058.6824377,1799082058.6878586,'["lint", "unit"]',0,1799082058.970723,'finished','',0.030402,1);
INSERT INTO "runs" VALUES(6,'main',NULL,'1c78a24fae80940c3c8a5cf77f2f8c4632b74f43','[[8, "818716fe9b56635d31ee9cd1b2ec2eea78def387"]]','818716fe9b56635d31ee9cd1b2ec2eea78def387','22bfec0b47f7a0c2a663fee29ab54c49','gate',0,0,3600.0,0.20933333333333337,'build-1','',1799082059.818506,1799082059.8394527,'["lint", "unit"]',1,NULL,NULL,'',0.0,0);
INSERT INTO "runs" VALUES(7,'main',NULL,'1c78a24fae80940c3c8a5cf77f2f8c4632b74f43','[[8, "818716fe9b56635d31ee9cd1b2ec2eea78def387"], [9, "a7dabba1fcb3a0bfb10034671c6e82bc529196ab"]]','a7dabba1fcb3a0bfb10034671c6e82bc529196ab','8049133abed6b82ab7a72c052d8c1ab3','gate',0,0,3600.0,0.21400000000000002,'build-1','',1799082060.780512,1799082060.7984107,'["lint", "unit"]',0,NULL,NULL,'',0.0,0);
CREATE TABLE sharing (
        policy_id TEXT NOT NULL, host TEXT NOT NULL, task TEXT NOT NULL, state TEXT NOT NULL,
        since DOUBLE PRECISION NOT NULL, PRIMARY KEY (policy_id, host, task)
    );
CREATE TABLE submissions (
        number INTEGER PRIMARY KEY, target TEXT NOT NULL, branch TEXT NOT NULL,
        "commit" TEXT NOT NULL, agent TEXT NOT NULL, host TEXT NOT NULL,
        submitted DOUBLE PRECISION NOT NULL, remote TEXT, session TEXT, worktree TEXT,
        "after" INTEGER, "first" INTEGER NOT NULL, new_policy INTEGER NOT NULL,
        state TEXT NOT NULL, why TEXT, length DOUBLE PRECISION, ended DOUBLE PRECISION,
        landed_on TEXT, landed_as TEXT, run INTEGER, failure TEXT, conflict TEXT
    );
INSERT INTO "submissions" VALUES(-1,'main','lands','8b0b3ef86a2e2f9e2a016ed21579a0bf0a98664d','claude','build-1',1799082051.1800365,NULL,'s1','@ROOT@/repo-lands',NULL,0,0,'passed',NULL,NULL,1799082051.7410903,NULL,NULL,1,NULL,NULL);
INSERT INTO "submissions" VALUES(1,'main','lands','8b0b3ef86a2e2f9e2a016ed21579a0bf0a98664d','claude','build-1',1799082052.0380123,NULL,'s1','@ROOT@/repo-lands',NULL,0,0,'landed',NULL,NULL,1799082052.2000287,'7c9d41aa4fe65e230079d40a6c3d3832b905a2f7','bafcea4e96054339f2c911b325091542808c0cbe',1,NULL,NULL);
INSERT INTO "submissions" VALUES(2,'main','fails','bb0ffffbd5138fcdee4cb6e7b5650e4b552ef034','claude','build-1',1799082052.6742427,NULL,'s1','@ROOT@/repo-fails',NULL,0,0,'failed',NULL,NULL,1799082053.288783,NULL,NULL,2,'{"cause": "submission", "task": "unit", "tail": "fails.txt:broken", "ahead": [], "timed_out": false, "parent": null, "control": 3, "policy": null}',NULL);
INSERT INTO "submissions" VALUES(3,'main','conflicts','3b62a4d40ce173ba0b5e21c4fb77fc3faaad8764','claude','build-1',1799082054.7737823,NULL,'s1','@ROOT@/repo',NULL,0,0,'conflict',NULL,NULL,1799082057.5108767,NULL,NULL,NULL,NULL,'{"paths": ["price.txt"], "others": [1]}');
INSERT INTO "submissions" VALUES(4,'main','withdrawn','6f964465befa84cc8282b5757444975a59e12a42','claude','build-1',1799082055.0865965,NULL,'s1','@ROOT@/repo',NULL,0,0,'withdrawn',NULL,NULL,1799082055.8697896,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "submissions" VALUES(5,'main','replaced','e7d04653eca1496c1a3214a4c4046639d7226338','claude','build-1',1799082055.4006972,NULL,'s1','@ROOT@/repo',NULL,0,0,'withdrawn','replaced by #6',NULL,1799082056.600869,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "submissions" VALUES(6,'main','replaced','7698326e437f8a9b98b08e9c9e810cb8692db1b6','claude','build-1',1799082056.6006951,NULL,'s1','@ROOT@/repo-replaced',NULL,0,0,'landed',NULL,0.19775,1799082058.058532,'bafcea4e96054339f2c911b325091542808c0cbe','0745411d79cea237891f1df8dd2e12dfe4a6e144',4,NULL,NULL);
INSERT INTO "submissions" VALUES(7,'main','by-hand','cd931b52791ae0f1af5492de62c723ebfd7f13ca','ada','build-1',1799082058.626637,NULL,NULL,'@ROOT@/repo-by-hand',NULL,0,0,'landed',NULL,0.20950000000000002,1799082059.036272,'0745411d79cea237891f1df8dd2e12dfe4a6e144','1c78a24fae80940c3c8a5cf77f2f8c4632b74f43',5,NULL,NULL);
INSERT INTO "submissions" VALUES(8,'main','landing','f0071923685747ebb64a5deb390b071f02ca4de1','claude','build-1',1799082059.7402906,NULL,'s1','@ROOT@/repo',NULL,0,0,'passed',NULL,0.23010000000000003,NULL,NULL,NULL,6,NULL,NULL);
INSERT INTO "submissions" VALUES(9,'main','running','fe2b0b8d2d89ebce1c24de2c3c1dd8b630cb1d5f','claude','build-1',1799082060.718904,NULL,'s1','@ROOT@/repo',NULL,0,0,'testing',NULL,0.23010000000000003,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "submissions" VALUES(10,'main','stacked','03f153430d1a5344b343c5df30b857b005ba08f0','claude','build-1',1799082061.8259387,NULL,'s1','@ROOT@/repo',9,0,0,'waiting',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "submissions" VALUES(11,'main','doomed','34f9da313d24c697f434cd2ece13c6ee9f0a5b19','claude','build-1',1799082062.2590985,NULL,'s1','@ROOT@/repo',NULL,0,0,'queued',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE targets (
        name TEXT PRIMARY KEY, tip TEXT, remote TEXT, paused INTEGER NOT NULL, hold TEXT,
        serial TEXT NOT NULL, batch INTEGER NOT NULL, slots INTEGER NOT NULL, landing TEXT
    );
INSERT INTO "targets" VALUES('main','1c78a24fae80940c3c8a5cf77f2f8c4632b74f43',NULL,0,NULL,'[]',64,4,'{"base": "1c78a24fae80940c3c8a5cf77f2f8c4632b74f43", "chain": [[8, "818716fe9b56635d31ee9cd1b2ec2eea78def387"]]}');
CREATE TABLE workers (
        id TEXT PRIMARY KEY, host TEXT NOT NULL, slots INTEGER NOT NULL, cores INTEGER NOT NULL,
        expires DOUBLE PRECISION NOT NULL
    );
CREATE INDEX submissions_by_end ON submissions (ended);
CREATE INDEX submissions_by_target ON submissions (target, ended);
CREATE INDEX submissions_by_branch ON submissions (branch, number);
CREATE INDEX submissions_by_commit ON submissions ("commit");
CREATE INDEX submissions_by_session ON submissions (session, submitted);
CREATE INDEX runs_by_end ON runs (ended);
CREATE INDEX runs_by_worker ON runs (worker, cleared);
CREATE INDEX runs_by_commit ON runs ("commit");
CREATE INDEX runs_by_key ON runs (key);
CREATE INDEX results_by_key ON results (key);
CREATE INDEX results_by_end ON results (ended);
COMMIT;
