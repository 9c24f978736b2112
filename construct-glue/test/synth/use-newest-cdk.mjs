// Makes this process load the newest CDK wherever a module asks for the CDK.
import Module from 'node:module';

const resolve = Module._resolveFilename;
Module._resolveFilename = (request, ...rest) => resolve(request.replace(/^(aws-cdk-lib|constructs)(?=$|\/)/, '$1-newest'), ...rest);
