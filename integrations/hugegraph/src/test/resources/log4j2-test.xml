<Configuration><Loggers><Root level="OFF"/></Loggers></Configuration>
